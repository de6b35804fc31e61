/* An instance fails a schema when it fails one keyword, so each keyword gives its own ways. They go
 * one level deep: a subschema that must fail stays inside a `not`, to be settled in its turn. */
#include "grammar/schema/negation.h"

#include <stdio.h>
#include <string.h>

#include "grammar/schema/fit.h"
#include "grammar/schema/patterns.h"
#include "grammar/schema/properties.h"
#include "grammar/schema/values.h"

enum {
    MAX_LOOKAHEAD = 3, /* how deep into properties a way is tested before it is kept */
    WAY_STEPS = 20,
};

struct negation {
    struct schema_translation *translation;
    const struct schema_set *set;
    const json_t *source;
    int depth;

    json_t *schema; /* the one that must fail */
    json_t *ways;
    json_t *free_way; /* one that costs the set's objects nothing, and so replaces their others */
};

static json_t *violations(struct negation negation, json_t *excluded);

static json_t *derive(const struct negation *negation, json_t *schema)
{
    json_object_set_new(schema, KEYWORD_NEGATION, json_true());
    return schema_document_derive(&negation->translation->document, schema, negation->source,
                                  "not");
}

/* There is one for each schema, so that the sets of a recursive schema come round again. */
static json_t *opposite(const struct negation *negation, json_t *schema)
{
    char key[32];
    snprintf(key, sizeof key, "not %p", (void *)schema);
    json_t *memory = negation->translation->memory;
    if (json_object_get(memory, key) == NULL) {
        json_object_set(memory, key, derive(negation, json_pack("{s[O]}", "not", schema)));
    }
    return json_object_get(memory, key);
}

static void give_up(const struct negation *negation)
{
    schema_narrow(negation->translation, negation->source, "not");
}

static bool has_fitting_value(struct schema_translation *translation, const struct schema_set *set)
{
    json_t *values = schema_values_listed(translation, set);
    bool has_one = values == NULL;
    for (size_t i = 0; !has_one && i < json_array_size(values); i++) {
        has_one = schema_value_fits(translation, set, json_array_get(values, i));
    }
    json_decref(values);
    return has_one;
}

/* Takes the way, and keeps it for the instances of some kinds, unless the set rules it out. */
static void add_way(struct negation *negation, unsigned kinds, json_t *way)
{
    struct schema_translation *translation = negation->translation;
    if ((schema_set_kinds(negation->set) & kinds) == 0 || !schema_spend(translation, WAY_STEPS)) {
        json_decref(way);
        return;
    }
    json_object_set_new(way, KEYWORD_KINDS, json_integer(kinds));
    derive(negation, way);

    struct schema_set both = *negation->set;
    schema_set_add(translation, &both, way);
    if (schema_set_kinds(&both) != 0 && has_fitting_value(translation, &both)) {
        json_array_append(negation->ways, way);
    }
}

/* Whether a value of the set may fail the schema. */
static bool may_fail(const struct negation *negation, const struct schema_set *value,
                     json_t *schema)
{
    if (value->is_false || negation->depth == MAX_LOOKAHEAD) {
        return !value->is_false;
    }

    struct negation inner = {.translation = negation->translation,
                             .set = value,
                             .source = negation->source,
                             .depth = negation->depth + 1};
    json_t *ways = violations(inner, schema);
    bool has_way = json_array_size(ways) > 0;
    json_decref(ways);
    return has_way;
}

static void fail_property(struct negation *negation, const char *name, json_t *schema)
{
    struct schema_set value = schema_set_property(negation->translation, negation->set, name);
    if (may_fail(negation, &value, schema)) {
        add_way(negation, SCHEMA_OBJECT,
                json_pack("{s[s]s{sO}}", "required", name, "properties", name,
                          opposite(negation, schema)));
    }
}

static void fail_properties(struct negation *negation, json_t *properties)
{
    for (void *at = json_object_iter(properties); at != NULL;
         at = json_object_iter_next(properties, at)) {
        fail_property(negation, json_object_iter_key(at), json_object_iter_value(at));
    }
}

static void fail_required(struct negation *negation, json_t *required)
{
    json_t *names = schema_set_names(negation->translation, negation->set);
    bool has_only_names = !schema_set_is_open(negation->set) &&
                          schema_set_find(negation->set, "patternProperties") == NULL;

    for (size_t i = 0; i < json_array_size(required); i++) {
        const char *name = json_string_value(json_array_get(required, i));
        if (json_is_true(json_object_get(names, name))) {
            continue;
        }

        size_t index = json_array_size(negation->ways);
        add_way(negation, SCHEMA_OBJECT, json_pack("{s{sb}}", "properties", name, false));
        if (negation->free_way == NULL &&
            ((has_only_names && json_object_get(names, name) == NULL) ||
             schema_set_property(negation->translation, negation->set, name).is_false)) {
            negation->free_way = json_array_get(negation->ways, index);
        }
    }
    json_decref(names);
}

/* For a keyword about keys that it does not list. Only those that the set names are tried. */
static void fail_by_key(struct negation *negation, const char *keyword, json_t *value)
{
    struct schema_translation *translation = negation->translation;
    json_t *names = schema_set_names(translation, negation->set);
    give_up(negation);

    for (void *key = json_object_iter(names); key != NULL;
         key = json_object_iter_next(names, key)) {
        const char *name = json_object_iter_key(key);
        if (strcmp(keyword, "additionalProperties") == 0) {
            if (schema_is_additional(translation, negation->schema, name)) {
                fail_property(negation, name, value);
            }
            continue;
        }

        for (void *at = json_object_iter(value); at != NULL;
             at = json_object_iter_next(value, at)) {
            struct schema_pattern pattern = {json_object_iter_key(at), negation->schema, keyword};
            if (language_has(schema_pattern_matches(translation, pattern), name, strlen(name))) {
                fail_property(negation, name, json_object_iter_value(at));
            }
        }
    }
    json_decref(names);
}

static void fail_additional(struct negation *negation, json_t *schema)
{
    fail_by_key(negation, "additionalProperties", schema);
}

static void fail_patterns(struct negation *negation, json_t *patterns)
{
    fail_by_key(negation, "patternProperties", patterns);
}

static void fail_dependencies(struct negation *negation, json_t *lists)
{
    for (void *at = json_object_iter(lists); at != NULL; at = json_object_iter_next(lists, at)) {
        const json_t *needed = json_object_iter_value(at);
        for (size_t i = 0; i < json_array_size(needed); i++) {
            add_way(negation, SCHEMA_OBJECT,
                    json_pack("{s[s]s{sb}}", "required", json_object_iter_key(at), "properties",
                              json_string_value(json_array_get(needed, i)), false));
        }
    }
}

static void fail_item(struct negation *negation, size_t index, json_t *schema)
{
    json_t *prefix = json_array();
    for (size_t i = 0; i < index && schema_spend(negation->translation, 1); i++) {
        json_array_append(prefix, json_true());
    }
    json_array_append(prefix, opposite(negation, schema));
    add_way(negation, SCHEMA_ARRAY,
            json_pack("{sosI}", "prefixItems", prefix, "minItems", (json_int_t)index + 1));
}

static void fail_prefix(struct negation *negation, json_t *prefix)
{
    for (size_t i = 0; i < json_array_size(prefix); i++) {
        fail_item(negation, i, json_array_get(prefix, i));
    }
}

/* It is the first of these items that fails. */
static void fail_items(struct negation *negation, json_t *schema)
{
    give_up(negation);
    fail_item(negation, json_array_size(json_object_get(negation->schema, "prefixItems")), schema);
}

static void fail_type(struct negation *negation, json_t *type)
{
    add_way(negation, SCHEMA_ANY & ~schema_kinds_named(type), json_object());
}

static void fail_enum(struct negation *negation, json_t *values)
{
    add_way(negation, SCHEMA_ANY, json_pack("{sO}", KEYWORD_NOT_ENUM, values));
}

static void fail_const(struct negation *negation, json_t *value)
{
    add_way(negation, SCHEMA_ANY, json_pack("{s[O]}", KEYWORD_NOT_ENUM, value));
}

static void fail_any(struct negation *negation, json_t *branches)
{
    add_way(negation, SCHEMA_ANY, json_pack("{sO}", "not", branches));
}

/* An instance that satisfies two branches fails too, and is left out. */
static void fail_one(struct negation *negation, json_t *branches)
{
    give_up(negation);
    fail_any(negation, branches);
}

static void fail_not(struct negation *negation, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        add_way(negation, SCHEMA_ANY, json_pack("{s[O]}", "allOf", json_array_get(list, i)));
    }
}

static void fail_schema(struct negation *negation, json_t *schema);

static void fail_all(struct negation *negation, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        fail_schema(negation, json_array_get(list, i));
    }
}

static void fail_reference(struct negation *negation, json_t *reference)
{
    (void)reference;
    fail_schema(negation,
                schema_document_target(&negation->translation->document, negation->schema));
}

/* A keyword fails by its own function, or where another keyword holds with the same value, or with
 * a count that is one more or less. Any other, such as `format`, has no sure way to fail. */
static const struct rule {
    const char *keyword;
    void (*fail)(struct negation *negation, json_t *value);
    const char *contrary;
    int step;
} rules[] = {
    {"type", .fail = fail_type},
    {"enum", .fail = fail_enum},
    {"const", .fail = fail_const},
    {"anyOf", .fail = fail_any},
    {"oneOf", .fail = fail_one},
    {"allOf", .fail = fail_all},
    {"not", .fail = fail_not},
    {"$ref", .fail = fail_reference},
    {"required", .fail = fail_required},
    {"properties", .fail = fail_properties},
    {"additionalProperties", .fail = fail_additional},
    {"patternProperties", .fail = fail_patterns},
    {"dependentRequired", .fail = fail_dependencies},
    {"prefixItems", .fail = fail_prefix},
    {"items", .fail = fail_items},
    {"minimum", .contrary = "exclusiveMaximum"},
    {"maximum", .contrary = "exclusiveMinimum"},
    {"exclusiveMinimum", .contrary = "maximum"},
    {"exclusiveMaximum", .contrary = "minimum"},
    {"multipleOf", .contrary = KEYWORD_NOT_MULTIPLE_OF},
    {"pattern", .contrary = KEYWORD_NOT_PATTERN},
    {"minLength", .contrary = "maxLength", .step = -1},
    {"maxLength", .contrary = "minLength", .step = 1},
    {"minItems", .contrary = "maxItems", .step = -1},
    {"maxItems", .contrary = "minItems", .step = 1},
    {"minProperties", .contrary = "maxProperties", .step = -1},
    {"maxProperties", .contrary = "minProperties", .step = 1},
};

static void fail_count(struct negation *negation, const struct rule *rule, unsigned kinds,
                       double count)
{
    const char *least = rule->step > 0 ? rule->contrary : rule->keyword;
    const char *most = rule->step > 0 ? rule->keyword : rule->contrary;
    struct schema_counts own = schema_set_counts(negation->translation, negation->set, least, most);

    count += rule->step;
    if (rule->step > 0 ? count <= own.most && count <= GRAMMAR_MAX_COUNT : count >= own.least) {
        add_way(negation, kinds, json_pack("{sf}", rule->contrary, count));
    }
}

static void fail_keyword(struct negation *negation, const char *name, json_t *value)
{
    const struct rule *rule = NULL;
    for (size_t i = 0; rule == NULL && i < ARRAY_LENGTH(rules); i++) {
        rule = strcmp(rules[i].keyword, name) == 0 ? &rules[i] : NULL;
    }

    unsigned kinds = schema_keyword_find(name)->kinds;
    if (kinds != 0 && (kinds & schema_set_kinds(negation->set)) == 0) {
        return;
    }

    if (rule == NULL) {
        give_up(negation);
    } else if (rule->fail != NULL) {
        rule->fail(negation, value);
    } else if (rule->step != 0) {
        fail_count(negation, rule, kinds, json_number_value(value));
    } else {
        add_way(negation, kinds, json_pack("{sO}", rule->contrary, value));
    }
}

static bool is_part(const struct schema_set *set, const json_t *schema)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->parts[i] == schema) {
            return true;
        }
    }
    return false;
}

static void fail_schema(struct negation *negation, json_t *schema)
{
    schema = schema_document_validated(&negation->translation->document, schema);
    if (json_is_false(schema)) {
        add_way(negation, SCHEMA_ANY, json_object());
    }
    if (is_part(negation->set, schema)) {
        return;
    }

    for (void *at = json_object_iter(schema); at != NULL && schema_spend(negation->translation, 1);
         at = json_object_iter_next(schema, at)) {
        negation->schema = schema;
        fail_keyword(negation, json_object_iter_key(at), json_object_iter_value(at));
    }
}

static json_t *violations(struct negation negation, json_t *excluded)
{
    negation.ways = json_array();
    fail_schema(&negation, excluded);

    for (size_t i = json_array_size(negation.ways); negation.free_way != NULL && i > 0; i--) {
        const json_t *way = json_array_get(negation.ways, i - 1);
        if (way != negation.free_way &&
            json_integer_value(json_object_get(way, KEYWORD_KINDS)) == SCHEMA_OBJECT) {
            json_array_remove(negation.ways, i - 1);
        }
    }
    return negation.ways;
}

json_t *schema_violations(struct schema_translation *translation, const struct schema_set *set,
                          json_t *excluded, const json_t *source)
{
    return violations((struct negation){.translation = translation, .set = set, .source = source},
                      excluded);
}
