#include "model/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/tokenizer/unicode.h"

enum {
    PCRE_MESSAGE_BYTES = 256
};

struct pattern {
    pcre2_code *code;
};

struct class_escape {
    const char *spelling;
    const struct unicode_class *class;
    bool negated;
};

static const struct class_escape class_escapes[] = {
    {"\\p{L}", &unicode_letters, false},
    {"\\p{N}", &unicode_numbers, false},
    {"\\s", &unicode_spaces, false},
    {"\\S", &unicode_spaces, true},
};

static const struct class_escape *find_class_escape(const char *source)
{
    for (size_t i = 0; i < ARRAY_LENGTH(class_escapes); i++) {
        const char *spelling = class_escapes[i].spelling;
        if (strncmp(source, spelling, strlen(spelling)) == 0) {
            return &class_escapes[i];
        }
    }
    return NULL;
}

static void append_ranges(struct buffer *out, const struct unicode_class *class)
{
    for (size_t i = 0; i < class->count; i++) {
        buffer_append_format(out, "\\x{%x}-\\x{%x}", (unsigned)class->ranges[i].first,
                             (unsigned)class->ranges[i].last);
    }
}

/* Copies a pattern, with its class escapes written out as ranges. */
static bool expand_classes(const char *source, struct buffer *out, struct error *error)
{
    bool in_brackets = false;
    while (*source != '\0') {
        const struct class_escape *escape = find_class_escape(source);
        if (escape == NULL) {
            in_brackets = *source == '[' || (in_brackets && *source != ']');
            size_t size = source[0] == '\\' && source[1] != '\0' ? 2 : 1;
            buffer_append(out, source, size);
            source += size;
            continue;
        }

        if (!in_brackets) {
            buffer_append_string(out, escape->negated ? "[^" : "[");
            append_ranges(out, escape->class);
            buffer_append_byte(out, ']');
        } else if (!escape->negated) {
            append_ranges(out, escape->class);
        } else {
            return error_set(error, ERROR_BAD_INPUT, "%s inside brackets is not supported",
                             escape->spelling);
        }
        source += strlen(escape->spelling);
    }
    return true;
}

static bool set_pcre_error(struct error *error, const char *action, int code)
{
    PCRE2_UCHAR message[PCRE_MESSAGE_BYTES];
    pcre2_get_error_message(code, message, sizeof message);
    return error_set(error, ERROR_BAD_INPUT, "%s: %s", action, (const char *)message);
}

struct pattern *pattern_compile(const char *source, struct error *error)
{
    struct buffer expanded = {0};
    if (!expand_classes(source, &expanded, error)) {
        buffer_free(&expanded);
        return NULL;
    }

    int failure = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_string(&expanded), expanded.size,
                                     PCRE2_UTF | PCRE2_UCP, &failure, &offset, NULL);
    buffer_free(&expanded);
    if (code == NULL) {
        set_pcre_error(error, "compiling a pattern", failure);
        return NULL;
    }

    /* Where the host forbids generated code this fails, and PCRE2 interprets the pattern. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);

    struct pattern *pattern = memory_allocate(1, sizeof *pattern);
    pattern->code = code;
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern != NULL) {
        pcre2_code_free(pattern->code);
        free(pattern);
    }
}

bool pattern_split(const struct pattern *pattern, struct piece text, struct pieces *out,
                   struct error *error)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    if (match == NULL) {
        return error_set(error, ERROR_OUT_OF_MEMORY, "no memory to split the text");
    }
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match);

    size_t done = 0;
    int status = 0;
    while (done < text.size) {
        /* Checking the UTF-8 again at each match would take quadratic time. */
        status = pcre2_match(pattern->code, (PCRE2_SPTR)text.bytes, text.size, done,
                             PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match, NULL);
        if (status < 0) {
            pieces_push(out, piece_slice(text, done, text.size));
            break;
        }

        if (bounds[0] > done) {
            pieces_push(out, piece_slice(text, done, bounds[0]));
        }
        pieces_push(out, piece_slice(text, bounds[0], bounds[1]));
        done = bounds[1];
    }

    pcre2_match_data_free(match);
    if (status < 0 && status != PCRE2_ERROR_NOMATCH) {
        return set_pcre_error(error, "splitting the text", status);
    }
    return true;
}
