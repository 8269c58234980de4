mpitap_layer(USES mpitap_analysis)
mpitap_compile_in_batches(mpitap_report)
target_link_libraries(mpitap_report PRIVATE nlohmann_json::nlohmann_json PkgConfig::SQLITE)

find_file(MPITAP_D3 d3.min.js PATH_SUFFIXES share/nodejs/d3/dist DOC "d3 5, which draws the HTML report")
set(d3 "")
if(MPITAP_D3)
  set(d3 ${MPITAP_D3})
else()
  message(STATUS "d3.min.js not found (Debian's node-d3, or -DMPITAP_D3=FILE): there will be no pages")
endif()

# Defines the constant `name` as the text of the files that follow it.
function(mpitap_embed name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} part)
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/generated/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <string_view>
namespace mpitap::report {
using namespace std::string_view_literals;
extern const std::string_view @name@ = R"embedded(@text@)embedded"sv;
}
]])
  target_sources(mpitap_report PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

set(page_scripts common address tables lines answers rows paint timeline inspector flame routines standstill matrix main)
set(scaling_scripts common tables lines scaling)
set(jobs_scripts common tables jobs)
foreach(scripts page_scripts scaling_scripts jobs_scripts)
  list(TRANSFORM ${scripts} REPLACE ".+" "page/browser/\\0.js")
endforeach()
mpitap_embed(kPageMarkup page/browser/page.html)
mpitap_embed(kPageScript ${page_scripts})
mpitap_embed(kScalingMarkup page/browser/scaling.html)
mpitap_embed(kScalingScript ${scaling_scripts})
mpitap_embed(kJobsMarkup page/browser/jobs.html)
mpitap_embed(kJobsScript ${jobs_scripts})
mpitap_embed(kPageStyle page/browser/page.css)
mpitap_embed(kDatabaseSchema database/schema.sql)
mpitap_embed(kPlottingLibrary ${d3})
