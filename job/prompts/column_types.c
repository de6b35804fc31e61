#include "job/prompts/column_types.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/prompts/files/partitions.h"

/* A writer gives it to a column in which its file has no value. */
static const char null_type[] = "\"NULL\"";

/* Each type holds every value of those before it in its row. */
static const char *const widenings[][4] = {
    {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"},
    {"UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"},
    {"UTINYINT", "USMALLINT", "UINTEGER", "BIGINT"},
    {"SMALLINT", "INTEGER", "DOUBLE"},
    {"FLOAT", "DOUBLE"},
};

static bool holds_all_of(const char *wide, const char *narrow)
{
    for (size_t row = 0; row < ARRAY_LENGTH(widenings); row++) {
        bool is_past_narrow = false;
        for (size_t i = 0; i < ARRAY_LENGTH(widenings[row]) && widenings[row][i]; i++) {
            if (is_past_narrow && strcmp(widenings[row][i], wide) == 0) {
                return true;
            }
            is_past_narrow |= strcmp(widenings[row][i], narrow) == 0;
        }
    }
    return strcmp(wide, narrow) == 0 || strcmp(narrow, null_type) == 0;
}

static void add_column(struct column_types *types, const char *name, const char *type)
{
    const json_t *entry = json_object_get(types->by_name, name);
    const char *earlier = entry ? json_string_value(entry) : null_type;
    if (earlier && !holds_all_of(earlier, type)) {
        json_t *both = holds_all_of(type, earlier) ? json_string(type) : json_null();
        json_object_set_new(types->by_name, name, both);
    } else if (!entry) {
        json_object_set_new(types->by_name, name, json_string(type));
    }
}

void column_types_add(struct column_types *types, const json_t *pairs, json_t *partitions)
{
    types->is_unknown |= !pairs;
    types->by_name = types->by_name ? types->by_name : json_object();

    json_t *only_in_folders = json_copy(partitions);
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        add_column(types, name, json_string_value(json_array_get(pair, 1)));
        json_object_del(only_in_folders, name);
    }

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (only_in_folders, name, value) {
        add_column(types, name, partitions_type(value));
    }
    json_decref(only_in_folders);
}

char *column_types_text(const struct column_types *types)
{
    if (types->is_unknown || !types->by_name) {
        return NULL;
    }

    json_t *pairs = json_array();
    const char *name = NULL;
    json_t *type = NULL;
    json_object_foreach (types->by_name, name, type) {
        if (!json_is_null(type)) {
            json_array_append_new(pairs, json_pack("[sO]", name, type));
        }
    }
    char *text = json_to_text(pairs);
    json_decref(pairs);
    return text;
}

void column_types_free(struct column_types *types)
{
    json_decref(types->by_name);
}
