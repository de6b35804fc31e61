/* The columns that a job's Parquet files have between them, with DuckDB's types. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

/* Zero-initialise it. */
struct column_types {
    json_t *by_name;
    bool is_unknown; /* a file has no types, or gives a column another one */
};

/* Takes a file's array of [name, type], or NULL for a file that has no types. */
void column_types_add(struct column_types *types, const json_t *pairs);

/* The header's `column_types_json`, to free(); NULL if the types are unknown. */
char *column_types_text(const struct column_types *types);

void column_types_free(struct column_types *types);
