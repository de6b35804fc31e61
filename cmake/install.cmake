# What `cmake --install` puts in place. No installed file holds the prefix, so the tree can move.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME sheaf)
set(data_folder "${CMAKE_INSTALL_DATADIR}/sheaf")
set(manual_folder "${PROJECT_BINARY_DIR}/cli/manual")

install(TARGETS sheaf)
# scripts/run puts it there. The Debian package leaves it out.
install(PROGRAMS "${PROJECT_BINARY_DIR}/sheaf-duckdb" TYPE BIN COMPONENT duckdb OPTIONAL)
install(FILES "${manual_folder}/sheaf.1.gz" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${manual_folder}/sheaf.bash" RENAME sheaf
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")

install(FILES decoding/plugin/sheaf_plugin.h TYPE INCLUDE)
install(FILES proto/sheaf.proto DESTINATION "${data_folder}/proto")
install(DIRECTORY configs DESTINATION "${data_folder}"
  PATTERN *.sbatch PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs TYPE DOC)

# With these beside them, the pages' links work as they do in the source tree.
function(install_link_in_docs name destination)
  set(link "${PROJECT_BINARY_DIR}/links/${name}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/links")
  file(CREATE_LINK "${destination}" "${link}" SYMBOLIC)
  install(FILES "${link}" TYPE DOC)
endfunction()

file(RELATIVE_PATH data_from_docs
  "${CMAKE_INSTALL_FULL_DOCDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/sheaf")
install_link_in_docs(configs "${data_from_docs}/configs")
install_link_in_docs(proto "${data_from_docs}/proto")
install_link_in_docs(LICENSE copyright)
