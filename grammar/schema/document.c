#include "grammar/schema/document.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/schema/formats.h"
#include "grammar/schema/keywords.h"
#include "grammar/schema/pointer.h"

/* A subschema's identity, as the key of a JSON object. */
struct address {
    char text[24];
};

struct walk {
    struct schema_document *document;
    json_t *subschemas; /* every one that was reached, in order */
    json_t *finished;   /* by address: false while the search for cycles is inside, then true */
    size_t count;
    struct error *error;
};

static struct address address_of(const json_t *schema)
{
    struct address address;
    snprintf(address.text, sizeof address.text, "%p", (const void *)schema);
    return address;
}

static json_t *look_up(const json_t *table, const json_t *schema)
{
    struct address address = address_of(schema);
    return json_object_get(table, address.text);
}

/* Takes `value`. */
static void record(json_t *table, const json_t *schema, json_t *value)
{
    struct address address = address_of(schema);
    json_object_set_new(table, address.text, value);
}

json_t *schema_document_target(const struct schema_document *document, const json_t *schema)
{
    return look_up(document->targets, schema);
}

bool schema_document_refuse(const struct schema_document *document, const json_t *schema,
                            const char *keyword, const char *reason, struct error *error)
{
    const char *place = json_string_value(look_up(document->places, schema));
    char *pointer = schema_pointer_join(place != NULL ? place : "#", keyword);
    error_set(error, ERROR_BAD_SETTING, "\"%.100s\" at %.500s: %s", keyword, pointer, reason);
    free(pointer);
    return false;
}

static bool check_schema(struct walk *walk, json_t *schema, const char *place, int depth);

static bool check_child(struct walk *walk, json_t *schema, const char *parent, const char *step,
                        int depth)
{
    char *place = schema_pointer_join(parent, step);
    bool ok = check_schema(walk, schema, place, depth + 1);
    free(place);
    return ok;
}

/* The members of an array or an object of schemas. */
static bool check_children(struct walk *walk, json_t *children, const char *parent,
                           const char *keyword, int depth)
{
    char *place = schema_pointer_join(parent, keyword);
    bool ok = true;

    for (size_t i = 0; ok && i < json_array_size(children); i++) {
        char *index = memory_format("%zu", i);
        ok = check_child(walk, json_array_get(children, i), place, index, depth);
        free(index);
    }
    for (void *at = json_object_iter(children); ok && at != NULL;
         at = json_object_iter_next(children, at)) {
        ok = check_child(walk, json_object_iter_value(at), place, json_object_iter_key(at), depth);
    }

    free(place);
    return ok;
}

static const char *keyword_fault(const struct walk *walk, const json_t *schema, const char *name)
{
    const struct schema_keyword *keyword = schema_keyword_find(name);
    if (keyword == NULL) {
        return "this keyword is not supported";
    }

    const json_t *value = json_object_get(schema, name);
    if (strcmp(name, "$id") == 0 && schema != walk->document->root) {
        return "this keyword is supported only at the root";
    }
    if (strcmp(name, "items") == 0 && json_is_array(value)) {
        return "expected one schema; a list of them is written \"prefixItems\"";
    }
    return schema_keyword_fault(keyword, value);
}

static bool check_format(const struct walk *walk, const json_t *schema)
{
    const char *name = json_string_value(json_object_get(schema, "format"));
    if (name == NULL || schema_format_pattern(name) != NULL) {
        return true;
    }

    char *reason = memory_format(
        "the format \"%.100s\" is not supported; date, time, date-time and uuid are", name);
    schema_document_refuse(walk->document, schema, "format", reason, walk->error);
    free(reason);
    return false;
}

static bool check_keyword(struct walk *walk, json_t *schema, const char *name, const char *place,
                          int depth)
{
    const char *fault = keyword_fault(walk, schema, name);
    if (fault != NULL) {
        return schema_document_refuse(walk->document, schema, name, fault, walk->error);
    }

    json_t *value = json_object_get(schema, name);
    switch (schema_keyword_find(name)->form) {
    case FORM_SCHEMA:
        return check_child(walk, value, place, name, depth);
    case FORM_SCHEMA_LIST:
    case FORM_SCHEMA_MAP:
        return check_children(walk, value, place, name, depth);
    default:
        return true;
    }
}

static bool check_schema(struct walk *walk, json_t *schema, const char *place, int depth)
{
    if (++walk->count > SCHEMA_MAX_SUBSCHEMAS) {
        return error_set(walk->error, ERROR_BAD_SETTING, "the schema has more than %d subschemas",
                         SCHEMA_MAX_SUBSCHEMAS);
    }
    if (json_is_boolean(schema) || look_up(walk->document->places, schema) != NULL) {
        return true;
    }
    if (!json_is_object(schema)) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "at %.500s: expected a schema, which is an object, true or false", place);
    }
    if (depth > SCHEMA_MAX_DEPTH) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "the schema nests more than %d deep, at %.200s", SCHEMA_MAX_DEPTH, place);
    }

    /* Messages have no room for more, and long names must not be copied into every descendant. */
    size_t shown_bytes = strnlen(place, ERROR_MESSAGE_BYTES);
    json_t *shown = json_stringn_nocheck(place, shown_bytes);
    record(walk->document->places, schema, shown);
    json_array_append(walk->subschemas, schema);

    for (void *at = json_object_iter(schema); at != NULL; at = json_object_iter_next(schema, at)) {
        if (!check_keyword(walk, schema, json_object_iter_key(at), json_string_value(shown),
                           depth)) {
            return false;
        }
    }
    return check_format(walk, schema);
}

static bool follow_reference(struct walk *walk, const json_t *schema)
{
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    if (reference == NULL) {
        return true;
    }

    const char *reason = NULL;
    json_t *target = schema_pointer_resolve(walk->document->root, reference, &reason);
    if (target == NULL) {
        return schema_document_refuse(walk->document, schema, "$ref", reason, walk->error);
    }

    record(walk->document->targets, schema, json_incref(target));
    return check_schema(walk, target, reference, 0);
}

/* A schema that applies itself to the same instance has no meaning. */
static bool check_acyclic(struct walk *walk, const json_t *schema, int depth)
{
    static const char *const combiners[] = {"allOf", "anyOf", "oneOf"};

    const json_t *state = look_up(walk->finished, schema);
    if (!json_is_object(schema) || json_is_true(state)) {
        return true;
    }

    const char *place = json_string_value(look_up(walk->document->places, schema));
    if (state != NULL) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "at %.500s: \"$ref\" leads back here without entering an object or array",
                         place);
    }
    if (depth > SCHEMA_MAX_DEPTH) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "at %.500s: \"$ref\" chains more than %d schemas", place,
                         SCHEMA_MAX_DEPTH);
    }

    record(walk->finished, schema, json_false());
    bool ok = check_acyclic(walk, schema_document_target(walk->document, schema), depth + 1);
    for (size_t i = 0; i < ARRAY_LENGTH(combiners); i++) {
        const json_t *branches = json_object_get(schema, combiners[i]);
        for (size_t j = 0; ok && j < json_array_size(branches); j++) {
            ok = check_acyclic(walk, json_array_get(branches, j), depth + 1);
        }
    }
    record(walk->finished, schema, json_true());
    return ok;
}

bool schema_document_open(struct schema_document *document, json_t *root, struct error *error)
{
    *document =
        (struct schema_document){.root = root, .places = json_object(), .targets = json_object()};
    struct walk walk = {.document = document,
                        .subschemas = json_array(),
                        .finished = json_object(),
                        .error = error};

    /* The list grows as references are followed. */
    bool ok = check_schema(&walk, root, "#", 0);
    for (size_t i = 0; ok && i < json_array_size(walk.subschemas); i++) {
        ok = follow_reference(&walk, json_array_get(walk.subschemas, i));
    }
    for (size_t i = 0; ok && i < json_array_size(walk.subschemas); i++) {
        ok = check_acyclic(&walk, json_array_get(walk.subschemas, i), 0);
    }

    json_decref(walk.subschemas);
    json_decref(walk.finished);
    return ok;
}

void schema_document_close(struct schema_document *document)
{
    json_decref(document->targets);
    json_decref(document->places);
    json_decref(document->root);
}
