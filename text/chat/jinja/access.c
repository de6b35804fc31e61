#include "text/chat/jinja/access.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/chat/jinja/compare.h"

/* All of Python's methods, whether or not they can be called here: they hide keys of the same
 * name, and `is defined` sees them. */
static const char *const method_names[VALUE_METHOD + 1] = {
    [VALUE_STRING] = "capitalize casefold center count encode endswith expandtabs find format "
                     "format_map index isalnum isalpha isascii isdecimal isdigit isidentifier "
                     "islower isnumeric isprintable isspace istitle isupper join ljust lower "
                     "lstrip maketrans partition removeprefix removesuffix replace rfind rindex "
                     "rjust rpartition rsplit rstrip split splitlines startswith strip swapcase "
                     "title translate upper zfill",
    [VALUE_LIST] = "copy count index",
    [VALUE_TUPLE] = "count index",
    [VALUE_RANGE] = "count index",
    [VALUE_DICT] = "copy fromkeys get items keys values",
    [VALUE_LOOP] = "changed cycle",
};

/* The sandbox makes these undefined, even where a dict has such a key. */
static const char changing_dict_methods[] = "clear pop popitem setdefault update";

static bool is_among(struct jinja_span name, const char *words)
{
    while (words != NULL && *words != '\0') {
        size_t size = strcspn(words, " ");
        if (span_equal(name, (struct jinja_span){words, size})) {
            return true;
        }
        words += size + (words[size] == ' ');
    }
    return false;
}

static struct value loop_attribute(const struct loop *loop, struct jinja_span name)
{
    int64_t index = (int64_t)loop->index;
    int64_t length = (int64_t)loop->over.count;
    bool is_last = index == length - 1;

    const struct {
        const char *name;
        struct value value;
    } attributes[] = {
        {"index0", value_integer(index)},
        {"index", value_integer(index + 1)},
        {"first", value_boolean(index == 0)},
        {"last", value_boolean(is_last)},
        {"length", value_integer(length)},
        {"revindex", value_integer(length - index)},
        {"revindex0", value_integer(length - index - 1)},
        {"previtem", index > 0 ? loop->over.items[index - 1] : value_undefined(name)},
        {"nextitem", is_last ? value_undefined(name) : loop->over.items[index + 1]},
        {"depth", value_integer(1)},
        {"depth0", value_integer(0)},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(attributes); i++) {
        if (span_is(name, attributes[i].name)) {
            return attributes[i].value;
        }
    }
    return value_undefined(name);
}

struct value access_attribute(struct jinja_pass *pass, struct value value, struct jinja_span name)
{
    if (value.kind == VALUE_UNDEFINED) {
        value_refuse(pass, value, "something with attributes");
    }

    pass_spend(pass, value.kind == VALUE_STRING ? 32 : 4);
    if (is_among(name, method_names[value.kind])) {
        struct bound_method *method = pass_allocate(pass, 1, sizeof *method);
        *method = (struct bound_method){value, name};
        return (struct value){.kind = VALUE_METHOD, .method = method};
    }
    if (value.kind == VALUE_LOOP) {
        return loop_attribute(value.loop, name);
    }

    const struct value *found = NULL;
    if (value.kind == VALUE_NAMESPACE ||
        (value.kind == VALUE_DICT && !is_among(name, changing_dict_methods))) {
        found = dict_find(pass, value.dict, value_string(name));
    }
    return found != NULL ? *found : value_undefined(name);
}

static bool is_indexed(struct value value)
{
    return value.kind == VALUE_STRING || value.kind == VALUE_LIST || value.kind == VALUE_TUPLE ||
           value.kind == VALUE_RANGE;
}

/* What follows the first `count` characters. */
static struct jinja_span skip_characters(struct jinja_span text, int64_t count)
{
    for (int64_t i = 0; i < count && text.size > 0; i++) {
        text = span_after(text, span_first(text).size);
    }
    return text;
}

struct value access_item(struct jinja_pass *pass, struct value value, struct value key)
{
    if (value.kind == VALUE_UNDEFINED) {
        value_refuse(pass, value, "something with items");
    }

    if (value.kind == VALUE_DICT && key.kind != VALUE_LIST && key.kind != VALUE_DICT) {
        const struct value *found = dict_find(pass, value.dict, key);
        if (found != NULL) {
            return *found;
        }
    }
    if (key.kind == VALUE_STRING) {
        return access_attribute(pass, value, key.text);
    }

    if (is_indexed(value) && value_is_integer(key)) {
        int64_t length = (int64_t)value_length(pass, value);
        int64_t index = key.integer < 0 ? key.integer + length : key.integer;
        if (index >= 0 && index < length) {
            return value.kind == VALUE_STRING
                       ? value_string_like(value, span_first(skip_characters(value.text, index)))
                       : value.list->items[index];
        }
    }
    return value_undefined(span_of("the element"));
}

/* Counts a negative bound from the end, and keeps it where a walk in that direction can be. */
static int64_t place_bound(struct jinja_pass *pass, struct value bound, int64_t length,
                           bool is_backward)
{
    int64_t index = value_as_integer(pass, bound);
    if (index < 0) {
        index += length;
    }
    if (index < 0) {
        return is_backward ? -1 : 0;
    }
    return index < length ? index : length - is_backward;
}

static struct value pick_elements(struct jinja_pass *pass, struct value value, int64_t from,
                                  int64_t to, int64_t stride)
{
    struct list elements = value_elements(pass, value);
    struct list picked = {0};
    struct composer text = {.pass = pass};

    for (int64_t i = from; stride > 0 ? i < to : i > to;) {
        if (value.kind == VALUE_STRING) {
            composer_add(&text, elements.items[i].text);
        } else {
            list_add(pass, &picked, elements.items[i]);
        }
        if (__builtin_add_overflow(i, stride, &i)) {
            break;
        }
    }
    return value.kind == VALUE_STRING ? value_string_like(value, composer_span(&text))
                                      : value_sequence(pass, value.kind, picked);
}

struct value access_slice(struct jinja_pass *pass, struct value value, struct value start,
                          struct value stop, struct value step)
{
    if (!is_indexed(value)) {
        value_refuse(pass, value, "something to slice");
    }
    int64_t stride = value_is_given(step) ? value_as_integer(pass, step) : 1;
    if (stride == 0) {
        pass_fail(pass, "the step of a slice cannot be zero");
    }

    bool is_backward = stride < 0;
    int64_t length = (int64_t)value_length(pass, value);
    int64_t from = is_backward ? length - 1 : 0;
    int64_t to = is_backward ? -1 : length;
    if (value_is_given(start)) {
        from = place_bound(pass, start, length, is_backward);
    }
    if (value_is_given(stop)) {
        to = place_bound(pass, stop, length, is_backward);
    }

    if (value.kind == VALUE_STRING && stride == 1) {
        struct jinja_span part = skip_characters(value.text, from);
        part.size -= skip_characters(part, to - from).size;
        return value_string_like(value, part);
    }
    return pick_elements(pass, value, from, to, stride);
}

struct value access_path(struct jinja_pass *pass, struct value value, struct value path)
{
    if (path.kind != VALUE_STRING) {
        return value_is_given(path) ? access_item(pass, value, path) : value;
    }

    pass_spend_bytes(pass, path.text.size);
    for (size_t start = 0; start <= path.text.size;) {
        struct jinja_span part = span_after(path.text, start);
        part.size = span_find(part, span_of("."));
        start += part.size + 1;

        const char *word = span_to_string(pass, part);
        bool is_index = part.size > 0 && strspn(word, "0123456789") == part.size;
        struct value key = is_index ? value_integer(strtoll(word, NULL, 10)) : value_string(part);
        value = access_item(pass, value, key);
    }
    return value;
}
