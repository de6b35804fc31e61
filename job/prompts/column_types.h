/* The columns that a job's Parquet files have between them, with DuckDB's types. Where they give a
 * column different types, it has the wider number, or else none, and an export goes by its values.
 */
#pragma once

#include <stdbool.h>

#include <jansson.h>

/* Zero-initialise it. */
struct column_types {
    json_t *by_name; /* null for a column without a type */
    bool is_unknown; /* a file has no types */
};

/* Takes a file's array of [name, type], or NULL for a file that has no types, and the fields that
 * its folders give (partitions.h), or NULL. */
void column_types_add(struct column_types *types, const json_t *pairs, json_t *partitions);

/* The header's `column_types_json`, to free(); NULL if the types are unknown. */
char *column_types_text(const struct column_types *types);

void column_types_free(struct column_types *types);
