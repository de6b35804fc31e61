#include "grammar/schema/keywords.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

static const struct schema_keyword keywords[] = {
    {"type", FORM_TYPES, SCHEMA_ANY},
    {"enum", FORM_VALUES, SCHEMA_ANY},
    {"const", FORM_VALUE, SCHEMA_ANY},
    {"anyOf", FORM_SCHEMA_LIST, SCHEMA_ANY},
    {"oneOf", FORM_SCHEMA_LIST, SCHEMA_ANY},
    {"not", FORM_SCHEMA, SCHEMA_ANY},
    {"if", FORM_SCHEMA, SCHEMA_ANY},
    {"then", FORM_SCHEMA, SCHEMA_ANY},
    {"else", FORM_SCHEMA, SCHEMA_ANY},
    {"allOf", FORM_SCHEMA_LIST, 0},
    {"$ref", FORM_TEXT, 0},
    {"minimum", FORM_NUMBER, SCHEMA_NUMBER},
    {"maximum", FORM_NUMBER, SCHEMA_NUMBER},
    {"exclusiveMinimum", FORM_BOUND, SCHEMA_NUMBER},
    {"exclusiveMaximum", FORM_BOUND, SCHEMA_NUMBER},
    {"multipleOf", FORM_DIVISOR, SCHEMA_NUMBER},
    {"minLength", FORM_COUNT, SCHEMA_STRING},
    {"maxLength", FORM_COUNT, SCHEMA_STRING},
    {"pattern", FORM_TEXT, SCHEMA_STRING},
    {"format", FORM_TEXT, SCHEMA_STRING},
    {"items", FORM_ITEMS, SCHEMA_ARRAY},
    {"additionalItems", FORM_SCHEMA, SCHEMA_ARRAY},
    {"prefixItems", FORM_SCHEMA_LIST, SCHEMA_ARRAY},
    {"minItems", FORM_COUNT, SCHEMA_ARRAY},
    {"maxItems", FORM_COUNT, SCHEMA_ARRAY},
    {"uniqueItems", FORM_FLAG, SCHEMA_ARRAY},
    {"properties", FORM_SCHEMA_MAP, SCHEMA_OBJECT},
    {"required", FORM_NAMES, SCHEMA_OBJECT},
    {"additionalProperties", FORM_SCHEMA, SCHEMA_OBJECT},
    {"patternProperties", FORM_SCHEMA_MAP, SCHEMA_OBJECT},
    {"dependentSchemas", FORM_SCHEMA_MAP, SCHEMA_OBJECT},
    {"propertyNames", FORM_SCHEMA, SCHEMA_OBJECT},
    {"minProperties", FORM_COUNT, SCHEMA_OBJECT},
    {"maxProperties", FORM_COUNT, SCHEMA_OBJECT},
    {"dependentRequired", FORM_NAME_LISTS, SCHEMA_OBJECT},
    {"dependencies", FORM_DEPENDENCIES, SCHEMA_OBJECT},
    {"contains", FORM_REFUSED, 0},
    {"unevaluatedItems", FORM_REFUSED, 0},
    {"unevaluatedProperties", FORM_REFUSED, 0},
    {"$dynamicRef", FORM_REFUSED, 0},
    {"$recursiveRef", FORM_REFUSED, 0},
    {"disallow", FORM_DRAFT_3, 0},
    {"divisibleBy", FORM_DRAFT_3, 0},
    {"extends", FORM_DRAFT_3, 0},
    {"$defs", FORM_DEFINITIONS, 0},
    {"definitions", FORM_DEFINITIONS, 0},
    {"$anchor", FORM_ANNOTATION, 0},
    {"$comment", FORM_ANNOTATION, 0},
    {"$dynamicAnchor", FORM_ANNOTATION, 0},
    {"$id", FORM_ANNOTATION, 0},
    {"$recursiveAnchor", FORM_ANNOTATION, 0},
    {"$schema", FORM_ANNOTATION, 0},
    {"$vocabulary", FORM_ANNOTATION, 0},
    {"contentEncoding", FORM_ANNOTATION, 0},
    {"contentMediaType", FORM_ANNOTATION, 0},
    {"contentSchema", FORM_ANNOTATION, 0},
    {"id", FORM_ANNOTATION, 0},
    /* These two mean nothing without "contains". */
    {"minContains", FORM_ANNOTATION, 0},
    {"maxContains", FORM_ANNOTATION, 0},
    {"default", FORM_ANNOTATION, 0},
    {"deprecated", FORM_ANNOTATION, 0},
    {"description", FORM_ANNOTATION, 0},
    {"discriminator", FORM_ANNOTATION, 0},
    {"examples", FORM_ANNOTATION, 0},
    {"readOnly", FORM_ANNOTATION, 0},
    {"title", FORM_ANNOTATION, 0},
    {"writeOnly", FORM_ANNOTATION, 0},
};

static const struct {
    const char *name;
    unsigned kinds;
} types[] = {
    {"null", SCHEMA_NULL},     {"boolean", SCHEMA_BOOLEAN}, {"integer", SCHEMA_INTEGER},
    {"number", SCHEMA_NUMBER}, {"string", SCHEMA_STRING},   {"array", SCHEMA_ARRAY},
    {"object", SCHEMA_OBJECT},
};

const struct schema_keyword *schema_keyword_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(keywords); i++) {
        if (strcmp(keywords[i].name, name) == 0) {
            return &keywords[i];
        }
    }
    return NULL;
}

void schema_keywords_offer(struct suggestion *suggestion)
{
    for (size_t i = 0; i < ARRAY_LENGTH(keywords); i++) {
        if (keywords[i].form != FORM_DRAFT_3) {
            suggest_offer(suggestion, keywords[i].name);
        }
    }
}

/* A string that C can hold, which is one without NUL. */
static bool is_name(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool are_names(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!is_name(json_array_get(value, i))) {
            return false;
        }
    }
    return json_is_array(value);
}

static bool are_name_lists(json_t *value, bool allows_schemas)
{
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        const json_t *member = json_object_iter_value(at);
        if (json_is_array(member) ? !are_names(member) : !allows_schemas) {
            return false;
        }
    }
    return json_is_object(value);
}

static bool is_count(const json_t *value)
{
    return schema_kind_of(value) == SCHEMA_INTEGER && json_number_value(value) >= 0;
}

static const char *unless(bool is_right, const char *fault)
{
    return is_right ? NULL : fault;
}

const char *schema_keyword_fault(const struct schema_keyword *keyword, json_t *value)
{
    switch (keyword->form) {
    case FORM_VALUES:
        return unless(json_is_array(value), "expected an array");
    case FORM_TYPES:
        return unless(schema_kinds_named(value) != 0,
                      "expected null, boolean, integer, number, string, array or object, in "
                      "quotes, or an array of them");
    case FORM_NUMBER:
        return unless(json_is_number(value), "expected a number");
    case FORM_COUNT:
        return unless(is_count(value), "expected a whole number, 0 or more");
    case FORM_TEXT:
        return unless(is_name(value), "expected a string without NUL");
    case FORM_NAMES:
        return unless(are_names(value), "expected an array of property names");
    case FORM_FLAG:
        return unless(json_is_boolean(value), "expected true or false");
    case FORM_BOUND:
        return unless(json_is_number(value) || json_is_boolean(value), "expected a number");
    case FORM_DIVISOR:
        return unless(json_number_value(value) > 0, "expected a number above 0");
    case FORM_NAME_LISTS:
        return unless(are_name_lists(value, false), "expected an object of arrays of names");
    case FORM_DEPENDENCIES:
        return unless(are_name_lists(value, true),
                      "expected an object of schemas or arrays of names");
    case FORM_REFUSED:
    case FORM_DRAFT_3:
        return "this keyword is not supported";
    case FORM_SCHEMA_LIST:
        return unless(json_array_size(value) > 0, "expected an array of one or more schemas");
    case FORM_SCHEMA_MAP:
        return unless(json_is_object(value), "expected an object of schemas");
    default:
        return NULL;
    }
}

static unsigned kinds_of_name(const json_t *name)
{
    for (size_t i = 0; is_name(name) && i < ARRAY_LENGTH(types); i++) {
        if (strcmp(types[i].name, json_string_value(name)) == 0) {
            return types[i].kinds;
        }
    }
    return 0;
}

unsigned schema_kinds_named(const json_t *type)
{
    if (json_array_size(type) > ARRAY_LENGTH(types)) {
        return 0;
    }

    unsigned kinds = kinds_of_name(type);
    for (size_t i = 0; i < json_array_size(type); i++) {
        unsigned more = kinds_of_name(json_array_get(type, i));
        if (more == 0) {
            return 0;
        }
        kinds |= more;
    }
    return kinds;
}

unsigned schema_kind_of(const json_t *instance)
{
    double number = json_number_value(instance);

    switch (json_typeof(instance)) {
    case JSON_OBJECT:
        return SCHEMA_OBJECT;
    case JSON_ARRAY:
        return SCHEMA_ARRAY;
    case JSON_STRING:
        return SCHEMA_STRING;
    case JSON_INTEGER:
    case JSON_REAL:
        return number == floor(number) ? SCHEMA_INTEGER : SCHEMA_FRACTION;
    case JSON_NULL:
        return SCHEMA_NULL;
    default:
        return SCHEMA_BOOLEAN;
    }
}
