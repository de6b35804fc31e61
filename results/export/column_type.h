/* The narrowest DuckDB type that holds each of a column's JSON values exactly. Where there is none,
 * as for a mix of numbers and strings, it is a string of their JSON. In a list or a struct, that
 * befalls only the part that is mixed. */
#pragma once

#include "base/buffer.h"
#include "base/json_scan.h"

struct column_member;

/* Zero-initialised has seen no value, and is a string. */
struct column_type {
    unsigned kinds; /* of the values seen */
    struct column_type *element;
    struct column_member *members;
    size_t member_count;
    size_t member_capacity;
    size_t object_count;
};

void column_type_free(struct column_type *type);

/* Widens the type to hold the value. A table's columns share `members_left`, which bounds memory:
 * a struct that needs a member when none is left becomes JSON. */
void column_type_observe(struct column_type *type, struct json_span value, size_t *members_left);

/* Makes it a string of JSON, whatever its values. */
void column_type_use_json(struct column_type *type);

/* Appends its name, such as STRUCT("a" BIGINT[]). */
void column_type_append_name(struct buffer *sql, const struct column_type *type);

/* Appends a value that was observed, as the JSON that DuckDB reads into this type. */
void column_type_append_value(struct buffer *out, const struct column_type *type,
                              struct json_span value);
