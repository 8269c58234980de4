# The unit tests and the fuzz target. The tests of whole jobs are pytest's, and need only the product.
option(MPITAP_BUILD_TESTS "Build the unit tests (needs GoogleTest and RapidCheck)" OFF)
if(NOT MPITAP_BUILD_TESTS)
  return()
endif()

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# The tests' own code is quicker to compile than to optimise.
function(mpitap_unit_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;LAYERS")
  add_executable(${target} ${tests_SOURCES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${target} PRIVATE -O0)
  mpitap_compile_in_batches(${target})
  target_link_libraries(${target} PRIVATE GTest::gmock GTest::gtest_main rapidcheck fmt::fmt Threads::Threads)
  foreach(layer IN LISTS tests_LAYERS)
    target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:mpitap_${layer}>)
  endforeach()
endfunction()

# In three programs, so that a sanitizer's build needs only the layers that one of them tests.
file(GLOB threaded CONFIGURE_DEPENDS unit/*_threads_test.cpp)
file(GLOB core CONFIGURE_DEPENDS unit/journal_*.cpp unit/model_*.cpp unit/recording_*.cpp unit/text_*.cpp unit/trace_*.cpp)
file(GLOB others CONFIGURE_DEPENDS unit/*.cpp)
list(REMOVE_ITEM others ${threaded} ${core})
mpitap_unit_tests(thread_tests SOURCES ${threaded} LAYERS recorder)
mpitap_unit_tests(core_tests SOURCES ${core} LAYERS recorder trace bench)
mpitap_unit_tests(unit_tests SOURCES ${others} LAYERS recorder finalize report replay bench)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt)
  add_subdirectory(fuzz)
endif()
