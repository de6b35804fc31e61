/* Hive's partitions. Spark and pyarrow take a column out of a data set's files, and write its value
 * in the names of their folders, as in lang=en/year=2024/part-0.parquet. */
#pragma once

#include <jansson.h>

/* A new object of the fields that the folders in a file's path give. Each is text or null. */
json_t *partitions_of_path(const char *path);

/* Takes an array of such objects. A field whose every value is a plain integer becomes a number. */
void partitions_convert_integers(json_t *all);

/* DuckDB's type for a field's value. */
const char *partitions_type(const json_t *value);
