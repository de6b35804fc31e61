/* The type of `logit_bias`: a map from token ids to numbers. A job file cannot have a number as a
 * key, so a list of (id, bias) pairs means the same. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/settings/types/type.h"

enum {
    MOST_BIASES = 1 << 18,
    ID_BYTES = 16,
};

static const char *const expected_shape =
    "a map such as {\"50256\": -100}, or a list of (id, bias) pairs";

static json_t *parse(const char *text)
{
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    return value != NULL ? value : json_string(text);
}

static void clear(void *field)
{
    struct bias_list *list = field;
    free(list->biases);
    *list = (struct bias_list){0};
}

static bool add(const struct setting *setting, const json_t *id, const json_t *bias,
                struct bias_list *list, struct error *error)
{
    int64_t number = 0;
    if (!setting_read_whole(id, &number) || number < 0 || number > INT32_MAX) {
        return setting_refuse(setting, "keyed by token ids", id, error);
    }

    struct token_bias *entry = &list->biases[list->count++];
    entry->id = (token_id)number;
    return setting_type_real.read(setting, bias, &entry->bias, error) ||
           error_prefix(error, "token %d", entry->id);
}

static bool add_members(const struct setting *setting, const json_t *map, struct bias_list *list,
                        struct error *error)
{
    /* Jansson iterates only over objects that are not const, but changes nothing. */
    json_t *members = (json_t *)map;
    const char *key = NULL;
    json_t *bias = NULL;
    json_object_foreach (members, key, bias) {
        json_t *id = setting_parse_number(key);
        bool valid = add(setting, id, bias, list, error);
        json_decref(id);
        if (!valid) {
            return false;
        }
    }
    return true;
}

static bool add_pairs(const struct setting *setting, const json_t *pairs, struct bias_list *list,
                      struct error *error)
{
    if (!json_is_array(pairs)) {
        return setting_refuse(setting, expected_shape, pairs, error);
    }

    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        if (json_array_size(pair) != 2) {
            return setting_refuse(setting, expected_shape, pairs, error);
        }
        if (!add(setting, json_array_get(pair, 0), json_array_get(pair, 1), list, error)) {
            return false;
        }
    }
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    return ((const struct token_bias *)left)->id - ((const struct token_bias *)right)->id;
}

static bool sort_distinct(const struct setting *setting, struct bias_list *list,
                          struct error *error)
{
    qsort(list->biases, list->count, sizeof *list->biases, compare_ids);
    for (size_t i = 1; i < list->count; i++) {
        if (list->biases[i].id == list->biases[i - 1].id) {
            return error_set(error, ERROR_BAD_SETTING, "%s has token %d twice", setting->name,
                             list->biases[i].id);
        }
    }
    return true;
}

static bool read_biases(const struct setting *setting, const json_t *value, void *field,
                        struct error *error)
{
    size_t count = json_is_object(value) ? json_object_size(value) : json_array_size(value);
    if (count > MOST_BIASES) {
        return error_set(error, ERROR_BAD_SETTING, "%s has %zu tokens, and the limit is %d",
                         setting->name, count, MOST_BIASES);
    }

    struct bias_list list = {.biases = memory_allocate(count, sizeof *list.biases)};
    bool valid = json_is_object(value) ? add_members(setting, value, &list, error)
                                       : add_pairs(setting, value, &list, error);
    if (!valid || !sort_distinct(setting, &list, error)) {
        clear(&list);
        return false;
    }

    clear(field);
    *(struct bias_list *)field = list;
    return true;
}

static json_t *write_biases(const struct setting *setting, const void *field)
{
    (void)setting;
    const struct bias_list *list = field;
    json_t *map = json_object();
    for (size_t i = 0; i < list->count; i++) {
        char key[ID_BYTES];
        snprintf(key, sizeof key, "%d", list->biases[i].id);
        json_object_set_new(map, key, json_real(list->biases[i].bias));
    }
    return map;
}

/* The ids are sorted, so only the last needs a look. */
static bool find_token_from(const void *field, size_t limit, token_id *out)
{
    const struct bias_list *list = field;
    if (list->count == 0) {
        return false;
    }
    *out = list->biases[list->count - 1].id;
    return (size_t)*out >= limit;
}

const struct setting_type setting_type_biases = {
    .name = "biases",
    .parse = parse,
    .read = read_biases,
    .write = write_biases,
    .clear = clear,
    .find_token_from = find_token_from,
};
