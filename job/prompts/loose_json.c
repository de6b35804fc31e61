#include "job/prompts/loose_json.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

enum {
    ESCAPE_BYTES = 6 /* \uD83D */
};

static const char high_half[] = "89abAB";
static const char low_half[] = "cdefCDEF";
static const char *const words[] = {"NaN", "Infinity", "-Infinity"};

/* `half` lists the second digits of one half's escapes. */
static bool is_surrogate(const char *text, const char *half)
{
    return text[0] == '\\' && text[1] == 'u' && (text[2] == 'd' || text[2] == 'D') &&
           text[3] != '\0' && strchr(half, text[3]) && isxdigit((unsigned char)text[4]) &&
           isxdigit((unsigned char)text[5]);
}

/* The first escape of a half that stands alone, in part of a string; NULL if there is none. */
static const char *find_lone_half(const char *at, const char *end)
{
    while (at < end && (at = memchr(at, '\\', (size_t)(end - at)))) {
        bool is_high = is_surrogate(at, high_half);
        if (is_high && is_surrogate(at + ESCAPE_BYTES, low_half)) {
            at += 2 * ESCAPE_BYTES;
        } else if (is_high || is_surrogate(at, low_half)) {
            return at;
        } else {
            at += 2;
        }
    }
    return NULL;
}

static bool is_loose_word(struct json_span token)
{
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        if (json_span_is(token, words[i])) {
            return true;
        }
    }
    return false;
}

/* The first word or escape that is not standard. Its size is 0 if there is none. */
static struct json_span find_flaw(struct json_span json)
{
    const char *end = json.text + json.size;
    for (const char *cursor = json.text; cursor < end && *cursor;) {
        struct json_span token = json_next_token(&cursor);
        const char *half = token.text[0] == '"' ? find_lone_half(token.text, cursor) : NULL;
        if (half) {
            return (struct json_span){half, ESCAPE_BYTES};
        }
        if (is_loose_word(token)) {
            return token;
        }
    }
    return (struct json_span){end, 0};
}

bool loose_json_is_strict(struct json_span json)
{
    return find_flaw(json).size == 0;
}

bool loose_json_check(struct json_span json, struct error *error)
{
    struct json_span flaw = find_flaw(json);
    return flaw.size == 0 ||
           error_set(error, ERROR_BAD_ROW, "%.*s is %s", (int)flaw.size, flaw.text,
                     flaw.text[0] == '\\' ? "half of a character, such as an emoji that was cut"
                                          : "not a finite number");
}

void loose_json_append_strict(struct buffer *out, struct json_span json)
{
    const char *end = json.text + json.size;
    const char *done = json.text;
    for (const char *cursor = json.text; cursor < end && *cursor;) {
        struct json_span token = json_next_token(&cursor);
        if (is_loose_word(token)) {
            buffer_append(out, done, (size_t)(token.text - done));
            buffer_append_string(out, "null");
            done = cursor;
        }

        const char *half = token.text[0] == '"' ? find_lone_half(token.text, cursor) : NULL;
        for (; half; half = find_lone_half(done, cursor)) {
            buffer_append(out, done, (size_t)(half - done));
            buffer_append_string(out, "\\ufffd");
            done = half + ESCAPE_BYTES;
        }
    }
    buffer_append(out, done, (size_t)(end - done));
}
