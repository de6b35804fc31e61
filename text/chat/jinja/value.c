#include "text/chat/jinja/value.h"

#include "base/utf8.h"

struct value value_undefined(struct jinja_span name)
{
    return (struct value){.kind = VALUE_UNDEFINED, .text = name};
}

struct value value_none(void)
{
    return (struct value){.kind = VALUE_NONE};
}

struct value value_boolean(bool truth)
{
    return (struct value){.kind = VALUE_BOOLEAN, .integer = truth};
}

struct value value_integer(int64_t integer)
{
    return (struct value){.kind = VALUE_INTEGER, .integer = integer};
}

struct value value_float(double real)
{
    return (struct value){.kind = VALUE_FLOAT, .real = real};
}

struct value value_string(struct jinja_span text)
{
    return (struct value){.kind = VALUE_STRING, .text = text};
}

struct value value_string_like(struct value origin, struct jinja_span text)
{
    return (struct value){.kind = VALUE_STRING, .is_markup = origin.is_markup, .text = text};
}

struct value value_sequence(struct jinja_pass *pass, enum value_kind kind, struct list list)
{
    struct value value = {.kind = kind, .list = pass_allocate(pass, 1, sizeof list)};
    *value.list = list;
    value.list->is_spent = false;
    return value;
}

struct value value_mapping(struct jinja_pass *pass, enum value_kind kind, struct dict dict)
{
    struct value value = {.kind = kind, .dict = pass_allocate(pass, 1, sizeof dict)};
    *value.dict = dict;
    return value;
}

static struct value from_array(struct jinja_pass *pass, const json_t *array)
{
    struct list list = {0};
    pass_enter(pass);
    for (size_t i = 0; i < json_array_size(array); i++) {
        list_add(pass, &list, value_from_json(pass, json_array_get(array, i)));
    }
    pass_leave(pass);
    return value_sequence(pass, VALUE_LIST, list);
}

static struct value from_object(struct jinja_pass *pass, const json_t *json)
{
    /* jansson's iterators only read, but are not declared const. */
    json_t *object = (json_t *)json;

    struct dict dict = {0};
    pass_enter(pass);
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        list_add(pass, &dict.keys, value_string(span_of(json_object_iter_key(at))));
        list_add(pass, &dict.values, value_from_json(pass, json_object_iter_value(at)));
    }
    pass_leave(pass);
    return value_mapping(pass, VALUE_DICT, dict);
}

struct value value_from_json(struct jinja_pass *pass, const json_t *json)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return from_object(pass, json);
    case JSON_ARRAY:
        return from_array(pass, json);
    case JSON_STRING:
        return value_string((struct jinja_span){json_string_value(json), json_string_length(json)});
    case JSON_INTEGER:
        return value_integer(json_integer_value(json));
    case JSON_REAL:
        return value_float(json_real_value(json));
    case JSON_NULL:
        return value_none();
    default:
        return value_boolean(json_is_true(json));
    }
}

void list_add(struct jinja_pass *pass, struct list *list, struct value item)
{
    pass_spend(pass, 1);
    list->items =
        pass_grow(pass, list->items, list->count, &list->capacity, list->count + 1, sizeof item);
    list->items[list->count++] = item;
}

struct list dict_pairs(struct jinja_pass *pass, const struct dict *dict)
{
    struct list pairs = {0};
    for (size_t i = 0; i < dict->keys.count; i++) {
        struct list pair = {0};
        list_add(pass, &pair, dict->keys.items[i]);
        list_add(pass, &pair, dict->values.items[i]);
        list_add(pass, &pairs, value_sequence(pass, VALUE_TUPLE, pair));
    }
    return pairs;
}

const char *value_kind_name(struct value value)
{
    static const char *const names[] = {
        [VALUE_ABSENT] = "nothing",
        [VALUE_UNDEFINED] = "an undefined value",
        [VALUE_NONE] = "none",
        [VALUE_BOOLEAN] = "a boolean",
        [VALUE_INTEGER] = "an integer",
        [VALUE_FLOAT] = "a float",
        [VALUE_STRING] = "a string",
        [VALUE_LIST] = "a list",
        [VALUE_TUPLE] = "a tuple",
        [VALUE_RANGE] = "a range",
        [VALUE_VIEW] = "a view of a dict",
        [VALUE_GENERATOR] = "a generator",
        [VALUE_DICT] = "a dict",
        [VALUE_NAMESPACE] = "a namespace",
        [VALUE_LOOP] = "a loop",
        [VALUE_MACRO] = "a macro",
        [VALUE_FUNCTION] = "a function",
        [VALUE_METHOD] = "a method",
    };
    return names[value.kind];
}

void value_refuse(struct jinja_pass *pass, struct value value, const char *wanted)
{
    if (value.kind == VALUE_UNDEFINED) {
        pass_fail(pass, "\"%s\" is undefined", span_to_string(pass, value.text));
    }
    pass_fail(pass, "expected %s, found %s", wanted, value_kind_name(value));
}

static bool has_list(struct value value)
{
    return value.kind >= VALUE_LIST && value.kind <= VALUE_GENERATOR;
}

bool value_is_integer(struct value value)
{
    return value.kind == VALUE_INTEGER || value.kind == VALUE_BOOLEAN;
}

bool value_is_number(struct value value)
{
    return value_is_integer(value) || value.kind == VALUE_FLOAT;
}

bool value_is_list_or_tuple(struct value value)
{
    return value.kind == VALUE_LIST || value.kind == VALUE_TUPLE;
}

bool value_is_iterable(struct value value)
{
    return has_list(value) || value.kind == VALUE_STRING || value.kind == VALUE_DICT ||
           value.kind == VALUE_UNDEFINED || value.kind == VALUE_LOOP;
}

bool value_is_true(struct value value)
{
    switch (value.kind) {
    case VALUE_ABSENT:
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return false;
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        return value.integer != 0;
    case VALUE_FLOAT:
        return value.real != 0;
    case VALUE_STRING:
        return value.text.size > 0;
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_RANGE:
    case VALUE_VIEW:
        return value.list->count > 0;
    case VALUE_DICT:
        return value.dict->keys.count > 0;
    default:
        return true;
    }
}

bool value_is_given(struct value value)
{
    return value.kind != VALUE_ABSENT && value.kind != VALUE_NONE;
}

int64_t value_as_integer(struct jinja_pass *pass, struct value value)
{
    if (!value_is_integer(value)) {
        value_refuse(pass, value, "an integer");
    }
    return value.integer;
}

double value_as_float(struct jinja_pass *pass, struct value value)
{
    if (!value_is_number(value)) {
        value_refuse(pass, value, "a number");
    }
    return value.kind == VALUE_FLOAT ? value.real : (double)value.integer;
}

struct jinja_span value_as_string(struct jinja_pass *pass, struct value value)
{
    if (value.kind != VALUE_STRING) {
        value_refuse(pass, value, "a string");
    }
    return value.text;
}

static struct list characters_of(struct jinja_pass *pass, struct jinja_span text)
{
    struct list list = {.capacity = utf8_count(text.bytes, text.size)};
    list.items = pass_allocate(pass, list.capacity, sizeof *list.items);
    while (text.size > 0) {
        struct jinja_span character = span_first(text);
        list_add(pass, &list, value_string(character));
        text = span_after(text, character.size);
    }
    return list;
}

struct list value_elements(struct jinja_pass *pass, struct value value)
{
    if (value.kind == VALUE_GENERATOR) {
        /* Python would go on from wherever the first reader stopped. */
        if (value.list->is_spent) {
            pass_fail(pass, "reading a generator twice is not supported; make it a list");
        }
        value.list->is_spent = true;
    }

    if (has_list(value)) {
        return *value.list;
    }
    if (value.kind == VALUE_DICT) {
        return value.dict->keys;
    }
    if (value.kind == VALUE_STRING) {
        return characters_of(pass, value.text);
    }
    if (value.kind != VALUE_UNDEFINED) {
        value_refuse(pass, value, "something to loop over");
    }
    return (struct list){0};
}

size_t value_length(struct jinja_pass *pass, struct value value)
{
    if (value.kind == VALUE_STRING) {
        pass_spend_bytes(pass, value.text.size);
        return utf8_count(value.text.bytes, value.text.size);
    }
    if (value.kind == VALUE_GENERATOR || !value_is_iterable(value)) {
        value_refuse(pass, value, "something with a length");
    }
    return value_elements(pass, value).count;
}
