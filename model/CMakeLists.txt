# A model's files, its forward pass, and the backends that compute it. It sees token ids, not text.
# It may use base/.
sheaf_layer(model USES base PACKAGES libcrypto libcurl libpcre2-8)

# The openblas backend opens the library when it is chosen, so only the header is needed here.
pkg_check_modules(openblas QUIET openblas)
sheaf_require(openblas_FOUND "the library openblas")
target_include_directories(sheaf_model SYSTEM PRIVATE ${openblas_INCLUDE_DIRS})
target_link_libraries(sheaf_model PRIVATE ${CMAKE_DL_LIBS})
