/* jansson can hold a NUL in a key, but its parser refuses one. So a noncharacter that the file does
 * not use stands in for it while parsing. */
#include "text/tokenizer/document.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "base/file.h"
#include "base/json.h"
#include "base/json_scan.h"
#include "text/tokenizer/steps/replace.h"

#define NUL_ESCAPE "\\u0000"

enum {
    FILE_LIMIT_BYTES = 128 << 20,
    ESCAPE_SIZE = sizeof NUL_ESCAPE - 1,
    FIRST_NONCHARACTER = 0xFDD0,
    LAST_NONCHARACTER = 0xFDEF,
    NONCHARACTER_BYTES = 3,
};

struct stand_in {
    char escape[ESCAPE_SIZE + 1];
    char bytes[NONCHARACTER_BYTES + 1];
};

static bool choose_stand_in(const char *text, struct stand_in *out)
{
    for (int32_t character = FIRST_NONCHARACTER; character <= LAST_NONCHARACTER; character++) {
        *out = (struct stand_in){0};
        snprintf(out->escape, sizeof out->escape, "\\u%04x", (unsigned)character);
        utf8proc_encode_char(character, (uint8_t *)out->bytes);
        if (strstr(text, out->bytes) == NULL && strcasestr(text, out->escape) == NULL) {
            return true;
        }
    }
    return false;
}

static void hide_nuls(char *key, size_t size, const struct stand_in *stand_in)
{
    for (size_t i = 0; i < size; i += key[i] == '\\' ? 2 : 1) {
        if (strncmp(key + i, NUL_ESCAPE, ESCAPE_SIZE) == 0) {
            memcpy(key + i, stand_in->escape, ESCAPE_SIZE);
        }
    }
}

static void hide_nuls_in_keys(char *text, const struct stand_in *stand_in)
{
    const char *cursor = text;
    for (struct json_span token = json_next_token(&cursor); token.size > 0;) {
        struct json_span next = json_next_token(&cursor);
        if (next.text[0] == ':') {
            hide_nuls(text + (token.text - text), token.size, stand_in);
        }
        token = next;
    }
}

static void restore_nuls(json_t *vocab, const struct stand_in *stand_in)
{
    struct pattern *pattern =
        pattern_of_string((struct piece){stand_in->bytes, NONCHARACTER_BYTES});
    const struct piece nul = {"", 1};
    struct buffer restored = {0};

    for (void *entry = json_object_iter(vocab); entry != NULL;) {
        struct piece key = {json_object_iter_key(entry), json_object_iter_key_len(entry)};
        json_t *id = json_object_iter_value(entry);
        entry = json_object_iter_next(vocab, entry);

        struct error error;
        buffer_truncate(&restored, 0);
        if (replace_matches(pattern, nul, key, &restored, &error) && restored.size != key.size) {
            json_object_setn_nocheck(vocab, restored.data, restored.size, id);
            json_object_deln(vocab, key.bytes, key.size);
        }
    }

    buffer_free(&restored);
    pattern_free(pattern);
}

static json_t *parse(struct buffer *text, struct error *error)
{
    struct stand_in stand_in;
    bool hides =
        strstr(buffer_string(text), NUL_ESCAPE) != NULL && choose_stand_in(text->data, &stand_in);
    if (hides) {
        hide_nuls_in_keys(text->data, &stand_in);
    }

    json_t *root = json_parse_object(buffer_string(text), text->size, JSON_ALLOW_NUL, error);
    if (hides) {
        restore_nuls(json_object_get(json_object_get(root, "model"), "vocab"), &stand_in);
    }
    return root;
}

json_t *document_read(const char *path, struct error *error)
{
    struct buffer text = {0};
    json_t *root = NULL;
    if (file_read(path, FILE_LIMIT_BYTES, &text, error)) {
        root = parse(&text, error);
        if (root == NULL) {
            error_prefix(error, "%s", path);
        }
    }

    buffer_free(&text);
    return root;
}
