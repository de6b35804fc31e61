# The Debian package, which scripts/package makes.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Only the component `sheaf`: with the CUDA module, the package would need NVIDIA's libraries.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};${PROJECT_NAME};sheaf;/")

# The format demands an address. Whoever publishes a package gives theirs.
set(SHEAF_MAINTAINER "The Sheaf authors <sheaf@example.invalid>" CACHE STRING
  "The Debian package's maintainer")
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${SHEAF_MAINTAINER}")

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "batch text generation on one machine or a cluster")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Sheaf runs a language model over files of prompts, with sampling, beam search,
guidance, speculation and constrained output. It stores results as they
arrive, resumes interrupted jobs, and gives the same bits however a job is
spread over threads and workers, on amd64 and arm64 alike.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)

# dpkg-shlibdeps finds the linked libraries. It cannot know that OpenBLAS is opened at run time,
# that downloads need certificates, or that the tokenizer needs Jansson 2.14.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libjansson4 (>= 2.14), libopenblas0")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, openmpi-bin, pipx")

include(CPack)
