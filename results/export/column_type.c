#include "results/export/column_type.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/duckdb.h"
#include "results/export/fields.h"

/* An object with more names than this uses them as data, and would be a struct of mostly nulls. */
enum {
    MAX_MEMBERS = 256,
    MAX_DEPTH = 16,
};

enum kind {
    KIND_BOOLEAN = 1 << 0,
    KIND_STRING = 1 << 1,
    KIND_LIST = 1 << 2,
    KIND_OBJECT = 1 << 3,
    KIND_REAL = 1 << 4,
    KIND_INTEGER = 1 << 5,
    KIND_NEGATIVE = 1 << 6,    /* an integer below 0 */
    KIND_PAST_DOUBLE = 1 << 7, /* one that a double may not hold */
    KIND_PAST_SIGNED = 1 << 8, /* one that needs all 64 bits */
    KIND_OTHER = 1 << 9,
};

/* The first that allows all of a column's kinds is its type. */
static const struct {
    const char *name;
    unsigned kinds;
} scalars[] = {
    {"VARCHAR", KIND_STRING},
    {"BOOLEAN", KIND_BOOLEAN},
    {"BIGINT", KIND_INTEGER | KIND_NEGATIVE | KIND_PAST_DOUBLE},
    {"UBIGINT", KIND_INTEGER | KIND_PAST_DOUBLE | KIND_PAST_SIGNED},
    {"DOUBLE", KIND_INTEGER | KIND_NEGATIVE | KIND_REAL},
};

struct column_member {
    char *name;
    size_t last_object; /* the number of the last one that had it */
    struct column_type type;
};

void column_type_free(struct column_type *type)
{
    if (type->element) {
        column_type_free(type->element);
        free(type->element);
    }
    for (size_t i = 0; i < type->member_count; i++) {
        free(type->members[i].name);
        column_type_free(&type->members[i].type);
    }
    free(type->members);
}

void column_type_use_json(struct column_type *type)
{
    type->kinds |= KIND_OTHER;
}

/* Observing */

static unsigned kinds_of_integer(const char *text)
{
    bool is_negative = text[0] == '-';
    errno = 0;
    uint64_t magnitude = strtoull(text + is_negative, NULL, 10);
    if (errno == ERANGE || (is_negative && magnitude > (uint64_t)INT64_MAX + 1)) {
        return KIND_OTHER;
    }

    unsigned kinds = KIND_INTEGER;
    kinds |= is_negative ? KIND_NEGATIVE : 0;
    kinds |= magnitude > (uint64_t)1 << DBL_MANT_DIG ? KIND_PAST_DOUBLE : 0;
    kinds |= !is_negative && magnitude > INT64_MAX ? KIND_PAST_SIGNED : 0;
    return kinds;
}

/* From the first digit that is not 0 to the last. */
static size_t count_significant_digits(const char *text)
{
    size_t seen = 0;
    size_t significant = 0;
    for (text += strspn(text, "-0."); isdigit((unsigned char)*text) || *text == '.'; text++) {
        seen += *text != '.';
        significant = *text != '.' && *text != '0' ? seen : significant;
    }
    return significant;
}

static unsigned kinds_of_number(struct json_span value)
{
    if (strspn(value.text, "-0123456789") == value.size) {
        return kinds_of_integer(value.text);
    }

    errno = 0;
    double number = strtod(value.text, NULL);
    bool is_out_of_range = errno == ERANGE && (number == 0 || isinf(number));
    bool is_too_fine = count_significant_digits(value.text) > DBL_DECIMAL_DIG;
    return is_out_of_range || is_too_fine ? KIND_OTHER : KIND_REAL;
}

/* DuckDB ignores the case of names. Objects mostly list theirs in one order, so the search starts
 * at the member's place in its object. */
static struct column_member *find_member(const struct column_type *type, const char *name,
                                         size_t place)
{
    for (size_t i = 0; i < type->member_count; i++) {
        struct column_member *member = &type->members[(place + i) % type->member_count];
        if (strcasecmp(member->name, name) == 0) {
            return member;
        }
    }
    return NULL;
}

/* NULL if a struct cannot have a member of this name, or this object has had it already. */
static struct column_member *claim_member(struct column_type *type, const struct buffer *name,
                                          size_t place, size_t *members_left)
{
    if (name->size == 0 || strlen(name->data) < name->size) {
        return NULL;
    }

    struct column_member *member = find_member(type, name->data, place);
    if (!member && type->member_count<MAX_MEMBERS && * members_left> 0) {
        --*members_left;
        type->members = memory_grow(type->members, &type->member_capacity, type->member_count + 1,
                                    sizeof *type->members);
        member = &type->members[type->member_count++];
        *member = (struct column_member){.name = memory_copy_string(name->data)};
    }

    if (!member || member->last_object == type->object_count ||
        strcmp(member->name, name->data) != 0) {
        return NULL;
    }
    member->last_object = type->object_count;
    return member;
}

static void observe(struct column_type *type, struct json_span value, size_t depth,
                    size_t *members_left);

static void observe_object(struct column_type *type, const char *cursor, size_t depth,
                           size_t *members_left)
{
    type->kinds |= KIND_OBJECT;
    type->object_count++;

    struct buffer name = {0};
    struct json_member found;
    for (size_t place = 0; json_next_member(&cursor, &found); place++) {
        buffer_truncate(&name, 0);
        json_span_append_text(&name, found.name);
        struct column_member *member = claim_member(type, &name, place, members_left);
        if (!member) {
            column_type_use_json(type);
            break;
        }
        observe(&member->type, found.value, depth + 1, members_left);
    }
    buffer_free(&name);
}

static void observe_list(struct column_type *type, const char *cursor, size_t depth,
                         size_t *members_left)
{
    type->kinds |= KIND_LIST;
    if (!type->element) {
        type->element = memory_allocate(1, sizeof *type->element);
    }
    for (struct json_span element; json_next_element(&cursor, &element);) {
        observe(type->element, element, depth + 1, members_left);
    }
}

static void observe(struct column_type *type, struct json_span value, size_t depth,
                    size_t *members_left)
{
    char first = value.text[0];
    if (first == 'n' || (type->kinds & KIND_OTHER)) {
        return;
    }

    if (depth == MAX_DEPTH) {
        column_type_use_json(type);
    } else if (first == '{') {
        observe_object(type, value.text, depth, members_left);
    } else if (first == '[') {
        observe_list(type, value.text, depth, members_left);
    } else if (first == '"') {
        type->kinds |= KIND_STRING;
    } else if (first == 't' || first == 'f') {
        type->kinds |= KIND_BOOLEAN;
    } else {
        type->kinds |= kinds_of_number(value);
    }
}

void column_type_observe(struct column_type *type, struct json_span value, size_t *members_left)
{
    observe(type, value, 0, members_left);
}

/* Writing */

static const char *scalar_name(const struct column_type *type)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scalars); i++) {
        if ((type->kinds & ~scalars[i].kinds) == 0) {
            return scalars[i].name;
        }
    }
    return NULL;
}

/* Parquet has no struct without members. */
static bool is_struct(const struct column_type *type)
{
    return type->kinds == KIND_OBJECT && type->member_count > 0;
}

void column_type_append_name(struct buffer *sql, const struct column_type *type)
{
    if (type->kinds == KIND_LIST) {
        column_type_append_name(sql, type->element);
        buffer_append_string(sql, "[]");
    } else if (is_struct(type)) {
        for (size_t i = 0; i < type->member_count; i++) {
            buffer_append_string(sql, i == 0 ? "STRUCT(" : ", ");
            duckdb_append_name(sql, type->members[i].name);
            buffer_append_byte(sql, ' ');
            column_type_append_name(sql, &type->members[i].type);
        }
        buffer_append_byte(sql, ')');
    } else {
        const char *name = scalar_name(type);
        buffer_append_string(sql, name ? name : "VARCHAR");
    }
}

/* DuckDB wants every member, also those that the object lacks. */
static void append_struct(struct buffer *out, const struct column_type *type, const char *cursor)
{
    buffer_append_byte(out, '{');
    bool is_written[MAX_MEMBERS] = {false};
    struct buffer name = {0};
    struct json_member found;
    for (size_t place = 0; json_next_member(&cursor, &found); place++) {
        buffer_truncate(&name, 0);
        json_span_append_text(&name, found.name);
        const struct column_member *member = find_member(type, buffer_string(&name), place);
        assert(member != NULL);
        is_written[member - type->members] = true;

        fields_separate(out);
        buffer_append(out, found.name.text, found.name.size);
        buffer_append_byte(out, ':');
        column_type_append_value(out, &member->type, found.value);
    }
    buffer_free(&name);

    for (size_t i = 0; i < type->member_count; i++) {
        if (!is_written[i]) {
            fields_separate(out);
            json_append_string(out, type->members[i].name, strlen(type->members[i].name));
            buffer_append_string(out, ":null");
        }
    }
    buffer_append_byte(out, '}');
}

void column_type_append_value(struct buffer *out, const struct column_type *type,
                              struct json_span value)
{
    if (value.text[0] == 'n' || scalar_name(type)) {
        buffer_append(out, value.text, value.size);
    } else if (type->kinds == KIND_LIST) {
        buffer_append_byte(out, '[');
        for (struct json_span element; json_next_element(&value.text, &element);) {
            fields_separate(out);
            column_type_append_value(out, type->element, element);
        }
        buffer_append_byte(out, ']');
    } else if (is_struct(type)) {
        append_struct(out, type, value.text);
    } else {
        json_append_string(out, value.text, value.size);
    }
}
