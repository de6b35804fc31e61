# What pip installs beside the Python files. The program goes into the package, as sheaf/bin/sheaf,
# and the rest under the environment's prefix.
set(shared_folder "${SKBUILD_DATA_DIR}/share")
set(manual_folder "${PROJECT_BINARY_DIR}/cli/manual")

install(TARGETS sheaf)
install(FILES "${manual_folder}/sheaf.1.gz" DESTINATION "${shared_folder}/man/man1")
install(FILES "${manual_folder}/sheaf.bash" RENAME sheaf
  DESTINATION "${shared_folder}/bash-completion/completions")
install(FILES decoding/plugin/sheaf_plugin.h DESTINATION "${SKBUILD_DATA_DIR}/include")
install(FILES proto/sheaf.proto DESTINATION "${shared_folder}/sheaf/proto")
install(DIRECTORY configs DESTINATION "${shared_folder}/sheaf" USE_SOURCE_PERMISSIONS)
