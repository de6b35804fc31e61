sheaf_layer(base PACKAGES jansson>=2.14 libutf8proc libxxhash sleef)
target_link_libraries(sheaf_base PUBLIC Threads::Threads m)
