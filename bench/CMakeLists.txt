# Journals made without MPI, for unit tests, the fuzz target and measurements at scale.
add_library(mpitap_bench STATIC EXCLUDE_FROM_ALL journal_builder.cpp sample_builder.cpp)
mpitap_expose_folder(mpitap_bench PUBLIC)
target_link_libraries(mpitap_bench PUBLIC mpitap_journal)

# Built on demand, as build/bench/NAME.
function(mpitap_benchmark name)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE fmt::fmt ${ARGN})
endfunction()

mpitap_benchmark(generate_journals mpitap_bench absl::strings)
target_sources(generate_journals PRIVATE scripted_job.cpp)
