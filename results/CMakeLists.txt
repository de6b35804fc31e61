# Stored results for people and programs: the export formats and the report.
# It may use store/ and what that uses.
sheaf_layer(results USES store PACKAGES libpcre2-8)

set(page_folder "${CMAKE_CURRENT_SOURCE_DIR}/report/page")
set(page_script "${PROJECT_SOURCE_DIR}/cmake/page.cmake")
set(page_template "${CMAKE_CURRENT_BINARY_DIR}/page_template.c")
file(GLOB page_parts CONFIGURE_DEPENDS report/page/*.html report/page/*.css report/page/script/*.js)
add_custom_command(
  OUTPUT "${page_template}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${page_folder}" "-DOUTPUT=${page_template}" -P "${page_script}"
  DEPENDS ${page_parts} "${page_script}"
  VERBATIM)
target_sources(sheaf_results PRIVATE "${page_template}")
