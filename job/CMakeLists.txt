# What a job means: job files, prompt files, points, the seal, and rendering a row into tokens.
# It may use decoding/, text/, proto/ and what they use, but no transport.
sheaf_layer(job USES proto text decoding PACKAGES libconfig libzstd zlib)

# libcsv has no pkg-config file.
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(sheaf_job PUBLIC ${CSV_LIBRARY})
