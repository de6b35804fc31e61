# The target `manual`: the man page and the bash completion, written from the tables of commands
# and settings.
add_executable(write_manual main.c)
target_link_libraries(write_manual PRIVATE sheaf_cli)

# The tables' mark is left for write_manual.
set(TABLES "@TABLES@")
configure_file(sheaf.1.in sheaf.1.in @ONLY)

add_custom_command(
  OUTPUT sheaf.1.gz
  COMMAND write_manual man sheaf.1.in > sheaf.1
  COMMAND gzip --best --no-name --force sheaf.1
  DEPENDS write_manual "${CMAKE_CURRENT_BINARY_DIR}/sheaf.1.in"
  VERBATIM)
add_custom_command(
  OUTPUT sheaf.bash
  COMMAND write_manual completion "${CMAKE_CURRENT_SOURCE_DIR}/completion.bash" > sheaf.bash
  DEPENDS write_manual completion.bash
  VERBATIM)
add_custom_target(manual ALL DEPENDS sheaf.1.gz sheaf.bash)
