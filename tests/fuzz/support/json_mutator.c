/* Mutates one value in a line of JSON, since a change of raw bytes mostly gets no further than
 * jansson. Other lines, and some of the time all lines, are left to libFuzzer. */
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "tests/fuzz/support/mutator.h"

/* Where a value is: under `key` in an object, or at `index` in an array. */
struct place {
    json_t *parent;
    const char *key;
    size_t index;
    json_t *value;
};

/* Each of the `*count` places that it sees has an equal chance (reservoir sampling). */
static void sample_places(json_t *parent, size_t *count, struct place *chosen, unsigned *seed)
{
    const char *key = NULL;
    size_t index = 0;
    json_t *value = NULL;
    json_object_foreach (parent, key, value) {
        if (below(++*count, seed) == 0) {
            *chosen = (struct place){parent, key, 0, value};
        }
        sample_places(value, count, chosen, seed);
    }
    json_array_foreach (parent, index, value) {
        if (below(++*count, seed) == 0) {
            *chosen = (struct place){parent, NULL, index, value};
        }
        sample_places(value, count, chosen, seed);
    }
}

static struct place choose_place(json_t *root, unsigned *seed)
{
    struct place chosen = {0};
    size_t count = 0;
    sample_places(root, &count, &chosen, seed);
    return chosen;
}

/* NULL unless the mutant is JSON. */
static json_t *mutate_text(const json_t *value)
{
    struct buffer text = {0};
    json_append(&text, value);
    size_t size = text.size;
    buffer_extend(&text, GROWTH_BYTES);

    size = LLVMFuzzerMutate((uint8_t *)text.data, size, text.size);
    json_t *mutant = json_loadb(text.data, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    buffer_free(&text);
    return mutant;
}

static json_t *make_value(json_t *root, const json_t *old, unsigned *seed)
{
    static const char *const edges[] = {
        "null", "true",       "false",      "\"\"",  "[]",     "{}",
        "0",    "1",          "-1",         "0.5",   "1e-300", "1e300",
        "1000", "2147483647", "4294967296", "65536", "-0.0",   "9223372036854775807",
    };

    json_t *mutant = below(2, seed) == 0 ? mutate_text(old) : NULL;
    if (mutant) {
        return mutant;
    }
    if (below(2, seed) == 0) {
        return json_deep_copy(choose_place(root, seed).value);
    }
    return json_loads(edges[below(ARRAY_LENGTH(edges), seed)], JSON_DECODE_ANY, NULL);
}

/* Takes the value. */
static void add_beside(json_t *root, struct place place, json_t *value, unsigned *seed)
{
    const char *key = choose_place(root, seed).key;
    if (place.key) {
        json_object_set_new(place.parent, key ? key : "", value);
    } else {
        json_array_insert_new(place.parent, place.index, value);
    }
}

static void mutate_tree(json_t *root, unsigned *seed)
{
    struct place place = choose_place(root, seed);
    if (!place.parent) {
        return;
    }

    size_t action = below(RARELY, seed);
    if (action == 0 && place.key) {
        json_object_del(place.parent, place.key);
    } else if (action == 0) {
        json_array_remove(place.parent, place.index);
    } else if (action <= 2) {
        add_beside(root, place, make_value(root, place.value, seed), seed);
    } else if (place.key) {
        json_object_set_new(place.parent, place.key, make_value(root, place.value, seed));
    } else {
        json_array_set_new(place.parent, place.index, make_value(root, place.value, seed));
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    const char *text = (const char *)data;
    size_t chosen = below(size + 1, &seed);
    const char *line = memrchr(text, '\n', chosen);
    line = line ? line + 1 : text;
    const char *start = memchr(line, '{', size - (size_t)(line - text));
    const char *end = start ? memchr(start, '\n', size - (size_t)(start - text)) : NULL;

    bool is_tried = end && below(3, &seed) > 0;
    json_t *root = is_tried ? json_loadb(start, (size_t)(end - start), JSON_ALLOW_NUL, NULL) : NULL;
    if (!root) {
        return LLVMFuzzerMutate(data, size, max_size);
    }
    mutate_tree(root, &seed);

    struct buffer out = {0};
    buffer_append(&out, text, (size_t)(start - text));
    json_append(&out, root);
    buffer_append(&out, end, size - (size_t)(end - text));
    size = size_min(out.size, max_size);
    memcpy(data, out.data, size);

    buffer_free(&out);
    json_decref(root);
    return size;
}
