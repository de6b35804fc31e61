#include "grammar/schema/document.h"

#include <stdlib.h>

#include "grammar/schema/pointer.h"

enum {
    ENTRY_SCHEMA,
    ENTRY_PLACE,
    ENTRY_TARGET,
    ENTRY_KEYWORD,
};

static json_t *entry_of(const struct schema_document *document, const json_t *schema)
{
    uint64_t number = number_map_get(&document->entry_numbers, (uintptr_t)schema);
    return number > 0 ? json_array_get(document->entries, number - 1) : NULL;
}

const char *schema_document_place(const struct schema_document *document, const json_t *schema)
{
    const char *place = json_string_value(json_array_get(entry_of(document, schema), ENTRY_PLACE));
    return place != NULL ? place : "#";
}

static void add_entry(struct schema_document *document, json_t *schema, const char *place,
                      const char *keyword)
{
    json_array_append_new(document->entries,
                          json_pack("[oons?]", schema, json_string_nocheck(place), keyword));
    size_t number = json_array_size(document->entries);
    number_map_set(&document->entry_numbers, (uintptr_t)schema, number);
}

void schema_document_add(struct schema_document *document, json_t *schema, const char *place)
{
    add_entry(document, schema, place, NULL);
}

json_t *schema_document_at(const struct schema_document *document, size_t index)
{
    return json_array_get(json_array_get(document->entries, index), ENTRY_SCHEMA);
}

void schema_document_link(struct schema_document *document, const json_t *schema, json_t *target)
{
    json_array_set(entry_of(document, schema), ENTRY_TARGET, target);
}

static const char *keyword_shown(const struct schema_document *document, const json_t *schema,
                                 const char *keyword)
{
    const json_t *origin = json_array_get(entry_of(document, schema), ENTRY_KEYWORD);
    return json_is_string(origin) ? json_string_value(origin) : keyword;
}

json_t *schema_document_derive(struct schema_document *document, json_t *made, const json_t *source,
                               const char *keyword)
{
    add_entry(document, made, schema_document_place(document, source),
              keyword_shown(document, source, keyword));
    return made;
}

json_t *schema_document_target(const struct schema_document *document, const json_t *schema)
{
    json_t *target = json_array_get(entry_of(document, schema), ENTRY_TARGET);
    return json_is_null(target) ? NULL : target;
}

json_t *schema_document_validated(const struct schema_document *document, json_t *schema)
{
    while (document->ignores_siblings && json_object_get(schema, "$ref") != NULL) {
        schema = schema_document_target(document, schema);
    }
    return schema;
}

bool schema_document_refuse(const struct schema_document *document, const json_t *schema,
                            const char *keyword, const char *reason, struct error *error)
{
    keyword = keyword_shown(document, schema, keyword);
    char *pointer = schema_pointer_join(schema_document_place(document, schema), keyword);
    error_set(error, ERROR_BAD_SETTING, "\"%.100s\" at %.500s: %s", keyword, pointer, reason);
    free(pointer);
    return false;
}

void schema_document_close(struct schema_document *document)
{
    json_decref(document->notes);
    json_decref(document->entries);
    number_map_free(&document->entry_numbers);
}
