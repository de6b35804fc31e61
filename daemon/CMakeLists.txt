# Sharing jobs among workers: the coordinator, the dispatcher, the job queue, metrics and HTTP.
# It may use results/, transport/ and what they use, but no engine.
sheaf_layer(daemon USES results transport PACKAGES libcrypto libmicrohttpd sqlite3)

set(page_folder "${CMAKE_CURRENT_SOURCE_DIR}/http/page")
set(page_script "${PROJECT_SOURCE_DIR}/cmake/status_page.cmake")
set(page_files "${CMAKE_CURRENT_BINARY_DIR}/status_page_files.c")
add_custom_command(
  OUTPUT "${page_files}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${page_folder}" "-DOUTPUT=${page_files}" -P "${page_script}"
  DEPENDS http/page/page.html http/page/page.css http/page/page.js "${page_script}"
  VERBATIM)
target_sources(sheaf_daemon PRIVATE "${page_files}")
