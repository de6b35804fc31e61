#include "grammar/schema/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/schema/dialect.h"
#include "grammar/schema/keywords.h"
#include "grammar/schema/notes.h"
#include "grammar/schema/pointer.h"
#include "grammar/schema/references.h"

enum {
    SEARCH_INSIDE = 1,
    SEARCH_FINISHED,
};

struct walk {
    struct schema_document *document;
    struct schema_references references;
    bool drops_siblings;

    json_t *referrers;          /* pairs of a source that has a $ref, and its copy */
    struct number_map copies;   /* by a source's address: the number of its copy's entry */
    struct number_map searched; /* by a copy's address: how far the search for cycles is */
    size_t count;
    struct error *error;
};

/* The copy belongs to the document. NULL after a failure. */
static json_t *read_schema(struct walk *walk, json_t *source, const char *place, int depth);

/* A new array or object of the copies of schemas. With `allows_names`, a member may be an array of
 * names instead. */
static json_t *read_members(struct walk *walk, json_t *members, const char *place,
                            bool allows_names, int depth)
{
    json_t *copies = json_is_array(members) ? json_array() : json_object();
    bool ok = true;

    for (size_t i = 0; ok && i < json_array_size(members); i++) {
        char *inner = schema_pointer_join_index(place, i);
        ok = json_array_append(copies,
                               read_schema(walk, json_array_get(members, i), inner, depth)) == 0;
        free(inner);
    }
    for (void *at = json_object_iter(members); ok && at != NULL;
         at = json_object_iter_next(members, at)) {
        json_t *member = json_object_iter_value(at);
        char *inner = schema_pointer_join(place, json_object_iter_key(at));
        if (!allows_names || !json_is_array(member)) {
            member = read_schema(walk, member, inner, depth);
        }
        ok = json_object_set(copies, json_object_iter_key(at), member) == 0;
        free(inner);
    }

    if (!ok) {
        json_decref(copies);
        return NULL;
    }
    return copies;
}

/* A new reference to the value, with copies in place of its subschemas. */
static json_t *read_value(struct walk *walk, enum schema_form form, json_t *value,
                          const char *place, int depth)
{
    if (form == FORM_SCHEMA || (form == FORM_ITEMS && !json_is_array(value))) {
        return json_incref(read_schema(walk, value, place, depth));
    }
    if (form == FORM_ITEMS || form == FORM_SCHEMA_LIST || form == FORM_SCHEMA_MAP ||
        form == FORM_DEPENDENCIES) {
        return read_members(walk, value, place, form == FORM_DEPENDENCIES, depth);
    }
    return json_incref(value);
}

static bool read_keyword(struct walk *walk, json_t *copy, const char *name, json_t *value,
                         int depth)
{
    struct schema_document *document = walk->document;
    const struct schema_keyword *keyword = schema_keyword_find(name);
    if (keyword == NULL || (keyword->form == FORM_DRAFT_3 && walk->references.draft != DRAFT_3)) {
        schema_note_keyword(document->notes, name);
        return true;
    }
    if (keyword->form == FORM_ANNOTATION || keyword->form == FORM_DEFINITIONS) {
        return true;
    }

    const char *fault = schema_keyword_fault(keyword, value);
    if (fault != NULL) {
        return schema_document_refuse(document, copy, name, fault, walk->error);
    }

    char *place = schema_pointer_join(schema_document_place(document, copy), name);
    json_t *read = read_value(walk, keyword->form, value, place, depth + 1);
    free(place);
    return json_object_set_new(copy, name, read) == 0;
}

static bool check_shape(struct walk *walk, const json_t *source, const char *place, int depth)
{
    if (++walk->count > SCHEMA_MAX_SUBSCHEMAS) {
        return error_set(walk->error, ERROR_BAD_SETTING, "the schema has more than %d subschemas",
                         SCHEMA_MAX_SUBSCHEMAS);
    }
    if (!json_is_object(source) && !json_is_boolean(source)) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "at %.500s: expected a schema, which is an object, true or false", place);
    }
    return depth <= SCHEMA_MAX_DEPTH || json_is_boolean(source) ||
           error_set(walk->error, ERROR_BAD_SETTING,
                     "the schema nests more than %d deep, at %.200s", SCHEMA_MAX_DEPTH, place);
}

static json_t *read_schema(struct walk *walk, json_t *source, const char *place, int depth)
{
    struct schema_document *document = walk->document;
    if (!check_shape(walk, source, place, depth)) {
        return NULL;
    }
    if (json_is_boolean(source)) {
        return source;
    }
    uint64_t number = number_map_get(&walk->copies, (uintptr_t)source);
    if (number > 0) {
        return schema_document_at(document, number - 1);
    }

    json_t *copy = json_object();
    schema_document_add(document, copy, place);
    number_map_set(&walk->copies, (uintptr_t)source, json_array_size(document->entries));

    bool refers = json_object_get(source, "$ref") != NULL;
    if (refers) {
        json_array_append_new(walk->referrers, json_pack("[OO]", source, copy));
        document->ignores_siblings |=
            walk->references.draft <= DRAFT_7 && json_object_size(source) > 1;
    }

    for (void *at = json_object_iter(source); at != NULL; at = json_object_iter_next(source, at)) {
        const char *name = json_object_iter_key(at);
        bool is_dropped = refers && walk->drops_siblings && strcmp(name, "$ref") != 0;
        if (!is_dropped && !read_keyword(walk, copy, name, json_object_iter_value(at), depth)) {
            return NULL;
        }
    }
    return schema_dialect_rewrite(document, copy, walk->error) ? copy : NULL;
}

static bool follow_reference(struct walk *walk, const json_t *source, const json_t *copy)
{
    char *place = NULL;
    const char *reason = NULL;
    json_t *target = schema_references_follow(&walk->references, source, &place, &reason);
    if (target == NULL) {
        return schema_document_refuse(walk->document, copy, "$ref", reason, walk->error);
    }

    target = read_schema(walk, target, place, 0);
    free(place);
    if (target != NULL) {
        schema_document_link(walk->document, copy, target);
    }
    return target != NULL;
}

/* A schema that applies itself to the same instance has no meaning. */
static bool check_acyclic(struct walk *walk, const json_t *schema, int depth)
{
    static const char *const combiners[] = {"allOf", "anyOf", "oneOf", "not"};

    uint64_t state = number_map_get(&walk->searched, (uintptr_t)schema);
    if (!json_is_object(schema) || state == SEARCH_FINISHED) {
        return true;
    }

    const char *place = schema_document_place(walk->document, schema);
    if (state == SEARCH_INSIDE) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "at %.500s: \"$ref\" leads back here without entering an object or array",
                         place);
    }
    if (depth > SCHEMA_MAX_DEPTH) {
        return error_set(walk->error, ERROR_BAD_SETTING,
                         "at %.500s: \"$ref\" chains more than %d schemas", place,
                         SCHEMA_MAX_DEPTH);
    }

    number_map_set(&walk->searched, (uintptr_t)schema, SEARCH_INSIDE);
    bool ok = check_acyclic(walk, schema_document_target(walk->document, schema), depth + 1);
    for (size_t i = 0; i < ARRAY_LENGTH(combiners); i++) {
        const json_t *branches = json_object_get(schema, combiners[i]);
        for (size_t j = 0; ok && j < json_array_size(branches); j++) {
            ok = check_acyclic(walk, json_array_get(branches, j), depth + 1);
        }
    }
    number_map_set(&walk->searched, (uintptr_t)schema, SEARCH_FINISHED);
    return ok;
}

static void note_unique_items(const struct schema_document *document, const json_t *schema)
{
    if (json_object_get(schema, "uniqueItems") == NULL) {
        return;
    }

    const json_t *items = json_object_get(schema, "items");
    while (json_object_get(items, "$ref") != NULL) {
        items = schema_document_target(document, items);
    }
    schema_note_unique_items(document->notes, items);
}

bool schema_document_open(struct schema_document *document, json_t *source, bool drops_siblings,
                          struct error *error)
{
    *document = (struct schema_document){.notes = json_object(), .entries = json_array()};
    struct walk walk = {.document = document,
                        .references = schema_references_find(source),
                        .drops_siblings = drops_siblings,
                        .referrers = json_array(),
                        .error = error};
    document->root = read_schema(&walk, source, "#", 0);

    /* The list grows as references are followed. */
    bool ok = document->root != NULL;
    for (size_t i = 0; ok && i < json_array_size(walk.referrers); i++) {
        const json_t *pair = json_array_get(walk.referrers, i);
        ok = follow_reference(&walk, json_array_get(pair, 0), json_array_get(pair, 1));
    }
    for (size_t i = 0; ok && i < json_array_size(document->entries); i++) {
        ok = check_acyclic(&walk, schema_document_at(document, i), 0);
    }
    for (size_t i = 0; ok && i < json_array_size(document->entries); i++) {
        note_unique_items(document, schema_document_at(document, i));
    }

    schema_references_free(&walk.references);
    json_decref(walk.referrers);
    number_map_free(&walk.copies);
    number_map_free(&walk.searched);
    return ok;
}
