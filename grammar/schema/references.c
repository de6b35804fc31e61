#include "grammar/schema/references.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/schema/keywords.h"
#include "grammar/schema/pointer.h"

enum {
    MAX_URI_BYTES = 2048
};

static enum schema_draft draft_of(const json_t *root)
{
    static const struct {
        const char *name;
        enum schema_draft draft;
    } drafts[] = {
        {"/draft-03/", DRAFT_3}, {"/draft-04/", DRAFT_4}, {"json-schema.org/schema", DRAFT_4},
        {"/draft-06/", DRAFT_7}, {"/draft-07/", DRAFT_7},
    };

    const char *uri = json_string_value(json_object_get(root, "$schema"));
    for (size_t i = 0; uri != NULL && i < ARRAY_LENGTH(drafts); i++) {
        if (strstr(uri, drafts[i].name) != NULL) {
            return drafts[i].draft;
        }
    }
    return DRAFT_2020;
}

/* The size of "scheme:", or 0. */
static size_t scheme_size(const char *uri)
{
    size_t size = strcspn(uri, ":/?#");
    return uri[size] == ':' ? size + 1 : 0;
}

/* The size of "scheme://host". */
static size_t origin_size(const char *uri)
{
    size_t size = scheme_size(uri);
    return strncmp(uri + size, "//", 2) == 0 ? size + 2 + strcspn(uri + size + 2, "/") : size;
}

static void drop_last_segment(struct buffer *uri, size_t origin_bytes)
{
    size_t size = uri->size;
    while (size > origin_bytes && uri->data[size - 1] != '/') {
        size--;
    }
    buffer_truncate(uri, size);
}

/* The URI of a reference, without its fragment, to free() (RFC 3986, section 5.2). */
static char *resolve(const char *base, const char *reference)
{
    struct buffer uri = {0};
    buffer_append_string(&uri, base);
    size_t origin_bytes = origin_size(base);

    if (scheme_size(reference) > 0) {
        buffer_truncate(&uri, 0);
    } else if (reference[0] == '/') {
        buffer_truncate(&uri, reference[1] == '/' ? scheme_size(base) : origin_bytes);
    } else if (strcspn(reference, "#") > 0) {
        drop_last_segment(&uri, origin_bytes);
        if (uri.size == origin_bytes && origin_bytes > scheme_size(base)) {
            buffer_append_byte(&uri, '/');
        }
    }

    while (strncmp(reference, "./", 2) == 0 || strncmp(reference, "../", 3) == 0) {
        if (reference[1] == '.' && uri.size > origin_bytes + 1) {
            buffer_truncate(&uri, uri.size - 1);
            drop_last_segment(&uri, origin_bytes);
        }
        reference = strchr(reference, '/') + 1;
    }
    buffer_append(&uri, reference, strcspn(reference, "#"));
    return buffer_take(&uri);
}

static const char *base_at(const struct schema_references *references, size_t scope)
{
    return json_string_value(json_array_get(references->bases, scope));
}

/* Of two subschemas with one name, the first keeps it. */
static void add_name(struct schema_references *references, size_t scope, const char *anchor,
                     json_t *schema, const char *place)
{
    char *uri = memory_format("%s#%s", base_at(references, scope), anchor);
    if (json_object_get(references->named, uri) == NULL) {
        json_t *entry = json_pack("[Oo]", schema, json_string_nocheck(place));
        json_object_set_new_nocheck(references->named, uri, entry);
    }
    free(uri);
}

/* Records the names that a subschema gives itself, and returns the scope within it. */
static size_t read_names(struct schema_references *references, json_t *schema, const char *place,
                         size_t scope)
{
    const char *keyword = references->draft <= DRAFT_4 ? "id" : "$id";
    const char *id = json_string_value(json_object_get(schema, keyword));
    bool is_ignored = references->draft <= DRAFT_7 && json_object_get(schema, "$ref") != NULL &&
                      strcmp(place, "#") != 0;

    if (id != NULL && !is_ignored) {
        char *uri = resolve(base_at(references, scope), id);
        if (strcmp(uri, base_at(references, scope)) != 0) {
            scope = json_array_size(references->bases);
            json_array_append_new(references->bases,
                                  json_stringn_nocheck(uri, strnlen(uri, MAX_URI_BYTES)));
        }
        free(uri);

        const char *fragment = strchr(id, '#');
        add_name(references, scope, fragment != NULL ? fragment + 1 : "", schema, place);
    }

    static const char *const anchors[] = {"$anchor", "$dynamicAnchor"};
    for (size_t i = 0; i < ARRAY_LENGTH(anchors); i++) {
        const char *anchor = json_string_value(json_object_get(schema, anchors[i]));
        if (anchor != NULL) {
            add_name(references, scope, anchor, schema, place);
        }
    }
    return scope;
}

/* What a part of the document is. Only a schema can have a name, but a pointer can lead anywhere.
 */
enum role {
    ROLE_SCHEMA, /* or a list of them */
    ROLE_MAP,
    ROLE_DATA,
};

static enum role role_within(enum role parent, const char *key)
{
    if (parent != ROLE_SCHEMA) {
        return parent == ROLE_MAP ? ROLE_SCHEMA : ROLE_DATA;
    }

    const struct schema_keyword *keyword = schema_keyword_find(key);
    switch (keyword != NULL ? keyword->form : FORM_ANNOTATION) {
    case FORM_SCHEMA:
    case FORM_SCHEMA_LIST:
    case FORM_ITEMS:
        return ROLE_SCHEMA;
    case FORM_SCHEMA_MAP:
    case FORM_DEFINITIONS:
    case FORM_DEPENDENCIES:
        return ROLE_MAP;
    default:
        return ROLE_DATA;
    }
}

static void visit(struct schema_references *references, json_t *value, enum role role,
                  const char *place, size_t scope)
{
    if (json_is_object(value)) {
        scope = role == ROLE_SCHEMA ? read_names(references, value, place, scope) : scope;
        number_map_set(&references->scope, (uintptr_t)value, scope);
    }

    for (size_t i = 0; i < json_array_size(value); i++) {
        char *inner = schema_pointer_join_index(place, i);
        visit(references, json_array_get(value, i), role, inner, scope);
        free(inner);
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        char *inner = schema_pointer_join(place, key);
        visit(references, json_object_iter_value(at), role_within(role, key), inner, scope);
        free(inner);
    }
}

struct schema_references schema_references_find(json_t *root)
{
    struct schema_references references = {
        .draft = draft_of(root), .named = json_object(), .bases = json_pack("[s]", "")};
    add_name(&references, 0, "", root, "#");
    visit(&references, root, ROLE_SCHEMA, "#", 0);
    return references;
}

void schema_references_free(struct schema_references *references)
{
    json_decref(references->named);
    json_decref(references->bases);
    number_map_free(&references->scope);
}

json_t *schema_references_follow(const struct schema_references *references, const json_t *schema,
                                 char **place, const char **reason)
{
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    const char *fragment = reference + strcspn(reference, "#");
    fragment += *fragment == '#';
    const char *pointer = *fragment == '/' ? fragment : "";

    size_t scope = number_map_get(&references->scope, (uintptr_t)schema);
    char *uri = resolve(base_at(references, scope), reference);
    char *name = memory_format("%s#%s", uri, *fragment == '/' ? "" : fragment);
    const json_t *entry = json_object_get(references->named, name);
    free(name);
    free(uri);

    *reason = entry != NULL || reference[0] == '#'
                  ? "the reference names nothing"
                  : "only references within the schema are supported, such as \"#/$defs/Name\"";
    json_t *target = schema_pointer_resolve(json_array_get(entry, 0), pointer);
    if (target != NULL) {
        *place = memory_format("%s%s", json_string_value(json_array_get(entry, 1)), pointer);
    }
    return target;
}
