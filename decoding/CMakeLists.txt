# How the next token is chosen: settings, sources, rules, searches and drafters. It calls no model.
# It may use grammar/ and base/.
sheaf_layer(decoding USES grammar)
target_link_libraries(sheaf_decoding PRIVATE ${CMAKE_DL_LIBS})
