# A script that turns the daemon's status page into the strings of files.h.
#   FOLDER  holds page.html, page.css and page.js
#   OUTPUT  the C file to write
cmake_minimum_required(VERSION 3.18)

include("${CMAKE_CURRENT_LIST_DIR}/c_array.cmake")

file(WRITE "${OUTPUT}" "#include \"daemon/http/page/files.h\"\n")
foreach(kind html css js)
  file(READ "${FOLDER}/page.${kind}" text)
  append_array(status_page_${kind} "${text}")
endforeach()
