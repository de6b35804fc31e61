#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <assert.h>
#include <ctype.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"

enum {
    PCRE_MESSAGE_BYTES = 256
};

struct pattern {
    pcre2_code *code; /* NULL for a string */
    struct buffer string;
};

struct class_escape {
    const char *spelling;
    const struct unicode_class *class;
    bool negated;
};

static const struct class_escape class_escapes[] = {
    {"\\p{L}", &unicode_letters, false},
    {"\\p{Lu}", &unicode_uppercase_letters, false},
    {"\\p{Ll}", &unicode_lowercase_letters, false},
    {"\\p{Lt}", &unicode_titlecase_letters, false},
    {"\\p{Lm}", &unicode_modifier_letters, false},
    {"\\p{Lo}", &unicode_other_letters, false},
    {"\\p{M}", &unicode_marks, false},
    {"\\p{N}", &unicode_numbers, false},
    {"\\p{P}", &unicode_punctuation, false},
    {"\\p{S}", &unicode_symbols, false},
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
        struct unicode_range range = class->ranges[i];
        buffer_append_format(out, "\\x{%x}", (unsigned)range.first);
        if (range.last > range.first) {
            buffer_append_format(out, "-\\x{%x}", (unsigned)range.last);
        }
    }
}

/* The size of the unsupported construct that starts `source`; 0 when there is none. */
static size_t unsupported_size(const char *source, bool in_brackets)
{
    if (source[0] == '\\' && isalpha((unsigned char)source[1])) {
        if (source[1] == 'p' || source[1] == 'P') {
            return strcspn(source, "}") + 1;
        }
        return strchr("fnrt", source[1]) != NULL ? 0 : 2;
    }
    if (in_brackets) {
        return source[0] == '[' || strncmp(source, "&&", 2) == 0 ? 2 : 0;
    }
    if (strncmp(source, "(?", 2) == 0) {
        return strchr(":=!<>i", source[2]) != NULL ? 0 : 3;
    }
    return strncmp(source, "}+", 2) == 0 || strncmp(source, "{,", 2) == 0 ? 2 : 0;
}

/* Copies a pattern, with its class escapes written out as ranges. */
static bool expand_classes(const char *source, struct buffer *out, struct error *error)
{
    bool in_brackets = false;
    while (*source != '\0') {
        const struct class_escape *escape = find_class_escape(source);
        if (escape == NULL) {
            size_t refused = unsupported_size(source, in_brackets);
            if (refused > 0) {
                return error_set(error, ERROR_BAD_INPUT, "%.*s in a pattern is not supported",
                                 (int)refused, source);
            }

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

static struct pattern *compile_expanded(const struct buffer *source, struct error *error)
{
    int failure = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)buffer_string(source), source->size,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &failure, &offset, NULL);
    if (code == NULL) {
        set_pcre_error(error, "compiling a pattern", failure);
        return NULL;
    }

    uint32_t matches_empty = 0;
    pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    if (matches_empty) {
        pcre2_code_free(code);
        error_set(error, ERROR_BAD_INPUT, "a pattern that matches empty text is not supported");
        return NULL;
    }

    /* Where the host forbids generated code this fails, and PCRE2 interprets the pattern. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);

    struct pattern *pattern = memory_allocate(1, sizeof *pattern);
    pattern->code = code;
    return pattern;
}

struct pattern *pattern_compile(const char *source, struct error *error)
{
    struct buffer expanded = {0};
    struct pattern *pattern =
        expand_classes(source, &expanded, error) ? compile_expanded(&expanded, error) : NULL;
    buffer_free(&expanded);
    return pattern;
}

struct pattern *pattern_of_class(const struct unicode_class *class, struct error *error)
{
    struct buffer source = {0};
    buffer_append_byte(&source, '[');
    append_ranges(&source, class);
    buffer_append_byte(&source, ']');

    struct pattern *pattern = compile_expanded(&source, error);
    buffer_free(&source);
    return pattern;
}

struct pattern *pattern_of_string(struct piece string)
{
    assert(string.size > 0);
    struct pattern *pattern = memory_allocate(1, sizeof *pattern);
    buffer_append(&pattern->string, string.bytes, string.size);
    return pattern;
}

struct pattern *pattern_read(const json_t *config, struct error *error)
{
    const json_t *field = json_object_get(config, "pattern");
    struct piece string = field_piece(json_object_get(field, "String"));
    if (string.size > 0) {
        return pattern_of_string(string);
    }

    struct piece regex = field_piece(json_object_get(field, "Regex"));
    if (regex.size > 0 && strlen(regex.bytes) == regex.size) {
        return pattern_compile(regex.bytes, error);
    }

    error_set(error, ERROR_BAD_INPUT, "\"pattern\" must hold a \"String\" or a \"Regex\"");
    return NULL;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern != NULL) {
        pcre2_code_free(pattern->code);
        buffer_free(&pattern->string);
        free(pattern);
    }
}

static void walk_string(const struct buffer *string, struct piece text, pattern_visitor *visit,
                        void *context)
{
    while (text.size > 0) {
        const char *found = memmem(text.bytes, text.size, string->data, string->size);
        if (found == NULL) {
            visit(context, text, false);
            return;
        }

        size_t start = (size_t)(found - text.bytes);
        if (start > 0) {
            visit(context, piece_slice(text, 0, start), false);
        }
        visit(context, piece_slice(text, start, start + string->size), true);
        text = piece_slice(text, start + string->size, text.size);
    }
}

bool pattern_walk(const struct pattern *pattern, struct piece text, pattern_visitor *visit,
                  void *context, struct error *error)
{
    if (pattern->code == NULL) {
        walk_string(&pattern->string, text, visit, context);
        return true;
    }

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
            visit(context, piece_slice(text, done, text.size), false);
            break;
        }

        if (bounds[0] > done) {
            visit(context, piece_slice(text, done, bounds[0]), false);
        }
        visit(context, piece_slice(text, bounds[0], bounds[1]), true);
        done = bounds[1];
    }

    pcre2_match_data_free(match);
    if (status < 0 && status != PCRE2_ERROR_NOMATCH) {
        return set_pcre_error(error, "splitting the text", status);
    }
    return true;
}

static void push_part(void *context, struct piece part, bool is_match)
{
    (void)is_match;
    pieces_push(context, part);
}

bool pattern_split(const struct pattern *pattern, struct piece text, struct pieces *out,
                   struct error *error)
{
    return pattern_walk(pattern, text, push_part, out, error);
}
