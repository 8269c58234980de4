if(MPITAP_PROTOZERO)
  set(unwanted "^perfetto_missing")
else()
  set(unwanted "^perfetto/")
endif()
mpitap_layer(WITHOUT ${unwanted}
             USES mpitap_trace fmt::fmt Threads::Threads absl::flat_hash_map absl::flat_hash_set
                  absl::inlined_vector absl::strings)
mpitap_compile_in_batches(mpitap_writers)
target_link_libraries(mpitap_writers PRIVATE otf2 absl::time PkgConfig::ISAL)
# Without it, a prefetch for writing becomes one for reading.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mprfchw MPITAP_HAS_PREFETCHW)
target_compile_options(mpitap_writers PRIVATE $<$<BOOL:${MPITAP_HAS_PREFETCHW}>:-mprfchw>)
if(MPITAP_PROTOZERO)
  target_include_directories(mpitap_writers SYSTEM PRIVATE ${MPITAP_PROTOZERO})
  add_library(perfetto_missing OBJECT EXCLUDE_FROM_ALL perfetto_missing.cpp)  # for the linter
  target_link_libraries(perfetto_missing PRIVATE mpitap_writers)
endif()

# The rows of colors.tsv, as C++ initialisers.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS colors.tsv)
file(STRINGS colors.tsv rows REGEX "\t[0-9]")
list(TRANSFORM rows REPLACE "^(.+)\t(.+) (.+) (.+)$" "NamedColor{\"\\1\", {\\2, \\3, \\4}},")
list(JOIN rows "\n" rows)
file(CONFIGURE OUTPUT generated/colors.inc CONTENT "${rows}\n")
target_include_directories(mpitap_writers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
