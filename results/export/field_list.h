/* The fields that --fields names. A name is a field of the JSONL export, a member of one such as
 * "error.code", or else a field of the row's own. */
#pragma once

#include "base/error.h"
#include "base/json_scan.h"

enum field_place {
    FIELD_UNSEEN,
    FIELD_IN_META,
    FIELD_IN_RESULT,
};

struct listed_field {
    char *name; /* as it was given */
    char *path; /* from the top of a result, such as "meta.topic" */
    enum field_place place;
};

/* Zero-initialised is empty. */
struct field_list {
    struct listed_field *fields;
    size_t count;
    size_t capacity;
};

/* Takes names with commas between them. Free the list whether or not this succeeds. */
bool field_list_parse(struct field_list *list, const char *names, struct error *error);
void field_list_free(struct field_list *list);

/* Looks for the fields in a result's JSON. Returns whether no other result could change a path. */
bool field_list_locate(struct field_list *list, const char *result_json);

/* Fails for a field that no result had, and suggests the nearest one of `result_json`. */
bool field_list_check(const struct field_list *list, const char *result_json, struct error *error);

/* The value at a path; it has no size if there is none. */
struct json_span field_list_find(const char *result_json, const char *path);

/* Appends an object of the fields under their names, with null for those that the result lacks. */
void field_list_append(const struct field_list *list, const char *result_json, struct buffer *out);
