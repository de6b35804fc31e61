# A script that joins the report page's markup, style and scripts into the strings of template.h.
#   FOLDER  holds page.html, page.css and script/
#   OUTPUT  the C file to write
cmake_minimum_required(VERSION 3.18)

include("${CMAKE_CURRENT_LIST_DIR}/c_array.cmake")

file(READ "${FOLDER}/page.html" markup)
file(READ "${FOLDER}/page.css" STYLE)

# The scripts only declare things, and so may come in any order.
file(GLOB scripts "${FOLDER}/script/*.js")
foreach(script IN LISTS scripts)
  file(READ "${script}" text)
  string(APPEND SCRIPT "\n${text}")
endforeach()

if(NOT markup MATCHES "^(.*)@DATA@(.*)$")
  message(FATAL_ERROR "page.html has no place for the data")
endif()
set(before "${CMAKE_MATCH_1}")
set(after "${CMAKE_MATCH_2}")
string(REPLACE "@STYLE@" "${STYLE}" before "${before}")
string(REPLACE "@SCRIPT@" "${SCRIPT}" after "${after}")

file(WRITE "${OUTPUT}" "#include \"results/report/page/template.h\"\n")
append_array(page_before_data "${before}")
append_array(page_after_data "${after}")
