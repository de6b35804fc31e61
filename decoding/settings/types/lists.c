/* The types of settings that hold lists. A lone element stands for a list of one. */
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/settings/types/type.h"

enum {
    LONGEST_TEXT_BYTES = 1024
};

static size_t element_count(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : 1;
}

static const json_t *element_at(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static bool check_count(const struct setting *setting, const json_t *value, struct error *error)
{
    if ((double)element_count(value) > setting->highest) {
        return error_set(error, ERROR_BAD_SETTING, "%s has %zu elements, and the limit is %.0f",
                         setting->name, element_count(value), setting->highest);
    }
    return true;
}

/* What a backslash and this letter stand for; NUL when they stand for themselves. */
static char escaped(char letter)
{
    switch (letter) {
    case 'n':
        return '\n';
    case 't':
        return '\t';
    case '\\':
        return '\\';
    default:
        return '\0';
    }
}

/* A newline is the commonest stop string, and hard to type in a shell. */
static json_t *parse_text(const char *text)
{
    struct buffer plain = {0};
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '\\' && escaped(at[1]) != '\0') {
            at++;
            buffer_append_byte(&plain, escaped(*at));
        } else {
            buffer_append_byte(&plain, *at);
        }
    }

    json_t *value = json_string(buffer_string(&plain));
    buffer_free(&plain);
    return value;
}

static void clear_texts(void *field)
{
    struct text_list *list = field;
    for (size_t i = 0; i < list->count; i++) {
        buffer_free(&list->texts[i]);
    }
    free(list->texts);
    *list = (struct text_list){0};
}

static bool check_text(const struct setting *setting, const json_t *text, struct error *error)
{
    if (json_string_length(text) == 0) {
        return setting_refuse(setting, "strings that are not empty", text, error);
    }
    if (json_string_length(text) > LONGEST_TEXT_BYTES) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s has a string of %zu bytes, and the limit is %d", setting->name,
                         json_string_length(text), LONGEST_TEXT_BYTES);
    }
    return true;
}

static bool read_texts(const struct setting *setting, const json_t *value, void *field,
                       struct error *error)
{
    if (!check_count(setting, value, error)) {
        return false;
    }

    size_t count = element_count(value);
    struct text_list list = {memory_allocate(count, sizeof *list.texts), count};
    for (size_t i = 0; i < count; i++) {
        const json_t *text = element_at(value, i);
        if (!check_text(setting, text, error)) {
            clear_texts(&list);
            return false;
        }
        buffer_append(&list.texts[i], json_string_value(text), json_string_length(text));
    }

    clear_texts(field);
    *(struct text_list *)field = list;
    return true;
}

static json_t *write_texts(const struct setting *setting, const void *field)
{
    (void)setting;
    const struct text_list *list = field;
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_array_append_new(array,
                              json_stringn_nocheck(list->texts[i].data, list->texts[i].size));
    }
    return array;
}

const struct setting_type setting_type_texts = {
    .name = "texts",
    .parse = parse_text,
    .read = read_texts,
    .write = write_texts,
    .clear = clear_texts,
    .is_list = true,
};

static void clear_tokens(void *field)
{
    token_list_free(field);
}

static bool read_tokens(const struct setting *setting, const json_t *value, void *field,
                        struct error *error)
{
    if (!check_count(setting, value, error)) {
        return false;
    }

    struct token_list list = {0};
    for (size_t i = 0; i < element_count(value); i++) {
        int64_t id = 0;
        if (!setting_read_whole(element_at(value, i), &id) || id < 0 || id > INT32_MAX) {
            token_list_free(&list);
            return setting_refuse(setting, "token ids", element_at(value, i), error);
        }
        token_list_push(&list, (token_id)id);
    }

    clear_tokens(field);
    *(struct token_list *)field = list;
    return true;
}

static json_t *write_tokens(const struct setting *setting, const void *field)
{
    (void)setting;
    const struct token_list *list = field;
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_array_append_new(array, json_integer(list->ids[i]));
    }
    return array;
}

static bool find_token_from(const void *field, size_t limit, token_id *out)
{
    const struct token_list *list = field;
    for (size_t i = 0; i < list->count; i++) {
        if ((size_t)list->ids[i] >= limit) {
            *out = list->ids[i];
            return true;
        }
    }
    return false;
}

const struct setting_type setting_type_tokens = {
    .name = "tokens",
    .parse = setting_parse_number,
    .read = read_tokens,
    .write = write_tokens,
    .clear = clear_tokens,
    .find_token_from = find_token_from,
    .is_list = true,
};

/* Text that is not a JSON list is a phrase. */
static json_t *parse_phrases(const char *text)
{
    json_t *alternatives = json_loads(text, 0, NULL);
    if (json_is_string(json_array_get(alternatives, 0))) {
        return alternatives;
    }

    json_decref(alternatives);
    return parse_text(text);
}

static void clear_phrases(void *field)
{
    struct phrase_groups *phrases = field;
    for (size_t i = 0; i < phrases->count; i++) {
        clear_texts(&phrases->groups[i]);
    }
    free(phrases->groups);
    *phrases = (struct phrase_groups){0};
}

static bool read_group(const struct setting *setting, const json_t *value, struct text_list *group,
                       struct error *error)
{
    if (element_count(value) == 0) {
        return setting_refuse(setting, "phrases, or lists of one phrase or more", value, error);
    }
    return read_texts(setting, value, group, error);
}

static bool read_phrases(const struct setting *setting, const json_t *value, void *field,
                         struct error *error)
{
    if (!check_count(setting, value, error)) {
        return false;
    }

    size_t count = element_count(value);
    struct phrase_groups phrases = {memory_allocate(count, sizeof *phrases.groups), count};
    for (size_t i = 0; i < count; i++) {
        if (!read_group(setting, element_at(value, i), &phrases.groups[i], error)) {
            clear_phrases(&phrases);
            return false;
        }
    }

    clear_phrases(field);
    *(struct phrase_groups *)field = phrases;
    return true;
}

static json_t *write_phrases(const struct setting *setting, const void *field)
{
    const struct phrase_groups *phrases = field;
    json_t *array = json_array();
    for (size_t i = 0; i < phrases->count; i++) {
        json_t *group = write_texts(setting, &phrases->groups[i]);
        json_array_append(array, json_array_size(group) == 1 ? json_array_get(group, 0) : group);
        json_decref(group);
    }
    return array;
}

const struct setting_type setting_type_phrases = {
    .name = "phrases",
    .parse = parse_phrases,
    .read = read_phrases,
    .write = write_phrases,
    .clear = clear_phrases,
    .is_list = true,
};

static void clear_words(void *field)
{
    *(struct word_list *)field = (struct word_list){0};
}

static bool read_words(const struct setting *setting, const json_t *value, void *field,
                       struct error *error)
{
    struct word_list list = {0};
    bool is_taken[ARRAY_LENGTH(list.words)] = {0};

    for (size_t i = 0; i < element_count(value); i++) {
        int word = 0;
        if (!setting_type_word.read(setting, element_at(value, i), &word, error)) {
            return false;
        }
        if (is_taken[word]) {
            return error_set(error, ERROR_BAD_SETTING, "%s has \"%s\" twice", setting->name,
                             setting->words[word]);
        }
        is_taken[word] = true;
        list.words[list.count++] = setting->words[word];
    }

    *(struct word_list *)field = list;
    return true;
}

static json_t *write_words(const struct setting *setting, const void *field)
{
    (void)setting;
    const struct word_list *list = field;
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_array_append_new(array, json_string(list->words[i]));
    }
    return array;
}

const struct setting_type setting_type_words = {
    .name = "words",
    .parse = json_string,
    .read = read_words,
    .write = write_words,
    .clear = clear_words,
    .is_list = true,
};
