#include "grammar/schema/dialect.h"

#include "grammar/schema/formats.h"
#include "grammar/schema/notes.h"

static void rename_keyword(json_t *schema, const char *from, const char *to)
{
    json_object_set(schema, to, json_object_get(schema, from));
    json_object_del(schema, from);
}

static void add_to_all(json_t *schema, json_t *more)
{
    if (json_object_get(schema, "allOf") == NULL) {
        json_object_set_new(schema, "allOf", json_array());
    }
    json_array_append(json_object_get(schema, "allOf"), more);
}

/* Draft 4 makes a bound exclusive with a flag beside it. */
static void rewrite_bound(json_t *schema, const char *inclusive, const char *exclusive)
{
    const json_t *flag = json_object_get(schema, exclusive);
    if (json_is_boolean(flag)) {
        json_object_del(schema, exclusive);
    }
    if (json_is_true(flag)) {
        rename_keyword(schema, inclusive, exclusive);
    }
}

static bool rewrite_tuple(const struct schema_document *document, json_t *schema,
                          struct error *error)
{
    if (json_is_array(json_object_get(schema, "items"))) {
        if (json_object_get(schema, "prefixItems") != NULL) {
            return schema_document_refuse(document, schema, "items",
                                          "beside prefixItems, expected one schema", error);
        }
        rename_keyword(schema, "items", "prefixItems");
        rename_keyword(schema, "additionalItems", "items");
    }
    json_object_del(schema, "additionalItems");
    return true;
}

static json_t *get_or_true(const json_t *schema, const char *keyword)
{
    json_t *value = json_object_get(schema, keyword);
    return value != NULL ? value : json_true();
}

/* Either `condition` and `then` hold, or `otherwise` does and `condition` does not. */
static void add_condition(struct schema_document *document, json_t *schema, const char *keyword,
                          json_t *condition, json_t *then, json_t *otherwise)
{
    json_t *met = json_pack("{s[OO]}", "allOf", condition, then);
    json_t *unmet = json_pack("{s[O]s[O]}", "not", condition, "allOf", otherwise);
    json_t *either = json_pack("{s[OO]}", "anyOf", met, unmet);

    schema_document_derive(document, met, schema, keyword);
    schema_document_derive(document, unmet, schema, keyword);
    add_to_all(schema, schema_document_derive(document, either, schema, keyword));
}

static void rewrite_condition(struct schema_document *document, json_t *schema)
{
    json_t *condition = json_object_get(schema, "if");
    json_t *then = get_or_true(schema, "then");
    json_t *otherwise = get_or_true(schema, "else");
    if (condition != NULL && !(json_is_true(then) && json_is_true(otherwise))) {
        add_condition(document, schema, "if", condition, then, otherwise);
    }

    json_object_del(schema, "if");
    json_object_del(schema, "then");
    json_object_del(schema, "else");
}

static void rewrite_dependencies(struct schema_document *document, json_t *schema,
                                 const char *keyword)
{
    json_t *all = json_object_get(schema, keyword);
    json_t *lists = json_object();

    for (void *at = json_object_iter(all); at != NULL; at = json_object_iter_next(all, at)) {
        const char *name = json_object_iter_key(at);
        json_t *dependent = json_object_iter_value(at);
        if (json_is_array(dependent)) {
            json_object_set(lists, name, dependent);
        } else {
            json_t *present = json_pack("{sss[s]}", "type", "object", "required", name);
            schema_document_derive(document, present, schema, keyword);
            add_condition(document, schema, keyword, present, dependent, json_true());
        }
    }

    if (json_object_size(lists) > 0) {
        json_t *part = json_pack("{sO}", "dependentRequired", lists);
        add_to_all(schema, schema_document_derive(document, part, schema, keyword));
    }
    json_decref(lists);
    json_object_del(schema, keyword);
}

bool schema_dialect_rewrite(struct schema_document *document, json_t *schema, struct error *error)
{
    const char *format = json_string_value(json_object_get(schema, "format"));
    if (format != NULL && schema_format_find(format) == NULL) {
        schema_note_format(document->notes, format);
        json_object_del(schema, "format");
    }

    if (json_is_false(json_object_get(schema, "uniqueItems"))) {
        json_object_del(schema, "uniqueItems");
    }
    if (json_object_get(schema, "not") != NULL) {
        json_object_set_new(schema, "not", json_pack("[O]", json_object_get(schema, "not")));
    }

    rewrite_bound(schema, "minimum", "exclusiveMinimum");
    rewrite_bound(schema, "maximum", "exclusiveMaximum");
    rewrite_condition(document, schema);
    rewrite_dependencies(document, schema, "dependencies");
    rewrite_dependencies(document, schema, "dependentSchemas");
    return rewrite_tuple(document, schema, error);
}
