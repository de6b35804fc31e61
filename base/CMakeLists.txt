sheaf_layer(base PACKAGES jansson libutf8proc libxxhash sleef)
target_link_libraries(sheaf_base PUBLIC Threads::Threads m)
