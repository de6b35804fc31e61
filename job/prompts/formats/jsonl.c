/* JSON Lines: each line is an object.
 *
 * Users' data must come back unchanged, but jansson rounds numbers to doubles and refuses integers
 * past 64 bits. So it parses a copy of the line in which every number is 0, and the original digits
 * are put back, in order, as each field is written out again. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/openai.h"

static const char digits[] = "0123456789";

/* The first number outside a string, or the end of the text. */
static const char *find_number(const char *text)
{
    bool in_string = false;
    for (; *text; text++) {
        if (*text == '"') {
            in_string = !in_string;
        } else if (in_string && *text == '\\' && text[1]) {
            text++;
        } else if (!in_string && (*text == '-' || (*text >= '0' && *text <= '9'))) {
            break;
        }
    }
    return text;
}

static size_t number_size(const char *number)
{
    return strspn(number, "0123456789+-.eE");
}

/* The grammar of RFC 8259, section 6. */
static bool is_well_formed(const char *number)
{
    const char *at = number + (*number == '-');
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
    return ok && at == number + number_size(number);
}

/* Padding keeps the columns of error messages true. A malformed number stays, to be refused. */
static char *mask_numbers(const struct buffer *line)
{
    char *masked = memory_copy(line->data, line->size);
    for (const char *at = find_number(line->data); *at; at = find_number(at + number_size(at))) {
        if (is_well_formed(at)) {
            char *number = masked + (at - line->data);
            memset(number, ' ', number_size(at));
            *number = '0';
        }
    }
    return masked;
}

/* Appends a parsed value, taking its numbers from `*original` and moving that past them. */
static void append_unmasked(struct buffer *out, const json_t *value, const char **original)
{
    char *masked = json_to_text(value);
    const char *rest = masked;
    for (const char *zero = find_number(rest); *zero; zero = find_number(rest)) {
        buffer_append(out, rest, (size_t)(zero - rest));
        rest = zero + 1;

        const char *number = find_number(*original);
        buffer_append(out, number, number_size(number));
        *original = number + number_size(number);
    }
    buffer_append_string(out, rest);
    free(masked);
}

bool jsonl_is_object(const char *text)
{
    if (text[0] != '{' || strpbrk(text, "\r\n")) {
        return false;
    }

    struct buffer line = {.data = (char *)text, .size = strlen(text)};
    char *masked = mask_numbers(&line);
    json_t *object = json_loads(masked, JSON_ALLOW_NUL, NULL);
    bool is_object = object != NULL;
    json_decref(object);
    free(masked);
    return is_object;
}

static bool read_row(const struct buffer *line, struct row_draft *draft, struct error *error)
{
    if (line->data[strspn(line->data, " \t")] != '{') {
        return error_set(error, ERROR_BAD_ROW,
                         "each line must be one JSON object, such as {\"prompt\": \"Hello\"}");
    }

    char *masked = mask_numbers(line);
    json_t *object = json_parse(masked, line->size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, error);
    free(masked);
    if (!object) {
        error->code = ERROR_BAD_ROW;
        return false;
    }

    bool is_request = !field_picker_makes_prompt(draft->picker) && openai_is_request(object);
    if (is_request) {
        openai_begin(object, draft);
    }

    struct buffer field = {0};
    const char *original = line->data;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value) {
        buffer_truncate(&field, 0);
        append_unmasked(&field, value, &original);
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

const struct prompt_format prompt_format_jsonl = {.name = "jsonl", .read_row = read_row};
