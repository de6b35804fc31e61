# What a job means: job files, prompt files, points, the seal, and rendering a row into tokens.
# It may use decoding/, text/, proto/ and what they use, but no transport.
sheaf_layer(job USES proto text decoding PACKAGES libconfig libcrypto libzstd zlib)

# libcsv has no pkg-config file.
find_library(CSV_LIBRARY csv)
sheaf_require(CSV_LIBRARY "the library libcsv")
target_link_libraries(sheaf_job PUBLIC ${CSV_LIBRARY})

# In a wheel the program is sheaf/bin/sheaf, and DuckDB's is in the package beside sheaf/.
set_source_files_properties(duckdb.c PROPERTIES COMPILE_DEFINITIONS
  SHEAF_DUCKDB_FROM_PROGRAM="$<IF:$<BOOL:${SKBUILD}>,../../duckdb_cli/duckdb,sheaf-duckdb>")
