/* Users' data must come back unchanged, but jansson rounds numbers to doubles and refuses integers
 * past 64 bits. So it only checks a copy of the line in which every number is 0, and each field is
 * written out from the line itself. */
#include "job/prompts/formats/jsonl.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "job/prompts/formats/openai.h"
#include "job/prompts/loose_json.h"

static const char digits[] = "0123456789";

/* Takes the next number outside a string. Its size is 0 at the end of the text. */
static struct json_span next_number(const char **cursor)
{
    struct json_span token = json_next_token(cursor);
    while (token.size > 0 && !strchr("-0123456789", token.text[0])) {
        token = json_next_token(cursor);
    }
    return token;
}

/* The grammar of RFC 8259, section 6. */
static bool is_well_formed(struct json_span number)
{
    const char *at = number.text + (number.text[0] == '-');
    size_t count = strspn(at, digits);
    bool ok = count == 1 || (count > 1 && *at != '0');
    at += count;

    if (*at == '.') {
        count = strspn(++at, digits);
        ok = ok && count > 0;
        at += count;
    }
    if (*at == 'e' || *at == 'E') {
        at += at[1] == '+' || at[1] == '-' ? 2 : 1;
        count = strspn(at, digits);
        ok = ok && count > 0;
        at += count;
    }
    return ok && at == number.text + number.size;
}

/* Padding keeps the columns of error messages true. A malformed number stays, to be refused. */
static char *mask_numbers(const char *line)
{
    char *masked = memory_copy_string(line);
    const char *cursor = line;
    for (struct json_span number = next_number(&cursor); number.size > 0;
         number = next_number(&cursor)) {
        if (is_well_formed(number)) {
            char *zero = masked + (number.text - line);
            memset(zero, ' ', number.size);
            *zero = '0';
        }
    }
    return masked;
}

/* Spells a value in one way, however the file was saved: without spaces or needless escapes, and
 * with null for NaN, which is how pandas writes a missing value. */
static void append_respelled(struct buffer *out, struct json_span value)
{
    struct buffer text = {0};
    for (const char *cursor = value.text; cursor < value.text + value.size;) {
        struct json_span token = json_next_token(&cursor);
        if (json_span_is(token, "NaN")) {
            buffer_append_string(out, "null");
        } else if (memchr(token.text, '\\', token.size) && loose_json_is_strict(token)) {
            buffer_truncate(&text, 0);
            json_span_append_text(&text, token);
            json_append_string(out, text.data, text.size);
        } else {
            buffer_append(out, token.text, token.size);
        }
    }
    buffer_free(&text);
}

static json_t *parse_masked(const struct buffer *line, bool may_be_loose, struct error *error)
{
    struct buffer strict = {0};
    if (may_be_loose) {
        loose_json_append_strict(&strict, json_span_of(line));
    }

    char *masked = mask_numbers(may_be_loose ? strict.data : line->data);
    json_t *object =
        json_parse(masked, strlen(masked), JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, error);
    free(masked);
    buffer_free(&strict);
    return object;
}

bool jsonl_is_object(const char *text)
{
    if (text[0] != '{' || strpbrk(text, "\r\n")) {
        return false;
    }

    char *masked = mask_numbers(text);
    json_t *object = json_loads(masked, JSON_ALLOW_NUL, NULL);
    bool is_object = object != NULL;
    json_decref(object);
    free(masked);
    return is_object;
}

bool jsonl_read_row(const struct buffer *line, struct row_draft *draft, struct error *error)
{
    if (line->data[strspn(line->data, " \t")] != '{') {
        return error_set(error, ERROR_BAD_ROW,
                         "each line must be one JSON object, such as {\"prompt\": \"Hello\"}");
    }

    json_t *object = parse_masked(line, !draft->job.spec->is_version_1, error);
    if (!object) {
        error->code = ERROR_BAD_ROW;
        return false;
    }

    bool is_request = !field_picker_makes_prompt(draft->job.picker) && openai_is_request(object);
    if (is_request) {
        openai_begin(object, draft);
    }

    struct buffer field = {0};
    const char *original = line->data;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value) {
        struct json_member member = {0};
        json_next_member(&original, &member);
        buffer_truncate(&field, 0);
        append_respelled(&field, member.value);
        if (is_request) {
            openai_add_field(draft, name, &field);
        } else {
            row_draft_add_field(draft, name, &field);
        }
    }

    buffer_free(&field);
    json_decref(object);
    return true;
}
