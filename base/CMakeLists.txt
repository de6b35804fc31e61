# What every layer needs: errors, memory, hashes, JSON, threads and reproducible arithmetic.
# It uses no other layer, and knows nothing of models or jobs.
sheaf_layer(base PACKAGES jansson>=2.14 libutf8proc libxxhash sleef)
target_link_libraries(sheaf_base PUBLIC Threads::Threads m)
