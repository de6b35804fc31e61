# The program: flags, commands, help and display.
# It may use every layer. It alone prints for a person and chooses the exit status.
sheaf_layer(cli USES cluster)

add_executable(sheaf main.c)
target_link_libraries(sheaf PRIVATE sheaf_cli)
target_link_options(sheaf PRIVATE LINKER:-z,relro,-z,now)
set_target_properties(sheaf PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
# CMake's own search path for the build folder ends in an empty entry, which would load libraries
# from the folder that the program is run in.
set_target_properties(sheaf PROPERTIES BUILD_WITH_INSTALL_RPATH ON)

add_subdirectory(manual)
