#include "job/config/config_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/utf8.h"
#include "job/config/config_string.h"

enum {
    MAX_DEPTH = 64
};

/* Each copy_* takes the token at `*at`, appends what libconfig should see, and moves past it. */

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void copy_bytes(const char **at, size_t size, struct buffer *out)
{
    buffer_append(out, *at, size);
    *at += size;
}

static bool copy_block_comment(const char **at, struct buffer *out, struct error *error)
{
    const char *end = strstr(*at + 2, "*/");
    if (!end) {
        return error_set(error, ERROR_BAD_INPUT, "this comment is never closed");
    }
    for (; *at < end + 2; (*at)++) {
        buffer_append_byte(out, **at == '\n' ? '\n' : ' ');
    }
    return true;
}

static size_t word_size(const char *text)
{
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._*");
}

static bool is_word(const char *text, const char *word)
{
    return starts_with(text, word) && word_size(text) == strlen(word);
}

/* A name, a truth value or a number. */
static bool copy_word(const char **at, struct buffer *out, struct error *error)
{
    const char *word = *at;
    size_t size = word_size(word);
    if (isalpha((unsigned char)word[0])) {
        copy_bytes(at, size, out);
        return true;
    }

    char *end = NULL;
    errno = 0;
    long long integer = strtoll(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);
    if (end > word && end + strspn(end, "L") == word + size) {
        if (errno != 0) {
            return error_set(error, ERROR_BAD_INPUT, "%.*s does not fit in a signed 64-bit integer",
                             (int)size, word);
        }
        buffer_append_format(out, "%lldL", integer);
        *at += size;
        return true;
    }

    /* libconfig would read "5e" or "12k" as a 32-bit integer and then a name. */
    (void)strtod(word, &end);
    if (end != word + size) {
        return error_set(error, ERROR_BAD_INPUT, "%.*s is not a number; text needs double quotes",
                         (int)size, word);
    }
    copy_bytes(at, size, out);
    return true;
}

static size_t size_without_last_spaces(const struct buffer *text)
{
    size_t size = text->size;
    while (size > 0 && isspace((unsigned char)text->data[size - 1])) {
        size--;
    }
    return size;
}

static void copy_list_end(const char **at, struct buffer *out)
{
    size_t last = size_without_last_spaces(out);
    if (last > 0 && out->data[last - 1] == ',') {
        out->data[last - 1] = ' ';
    }
    buffer_append_byte(out, ')');
    (*at)++;
}

/* These are written in languages with escapes of their own, such as \d, which pass through. */
static bool has_own_escapes(const char *key)
{
    return is_word(key, "regex") || is_word(key, "grammar") || is_word(key, "json_schema");
}

static bool copy_token(const char **at, const char *key, struct buffer *out, struct error *error)
{
    char first = **at;
    if (first == '"') {
        return config_string_copy(at, has_own_escapes(key), out, error);
    }
    if (word_size(*at) > 0) {
        return copy_word(at, out, error);
    }
    if (starts_with(*at, "/*")) {
        return copy_block_comment(at, out, error);
    }
    if (starts_with(*at, "@include")) {
        return error_set(error, ERROR_BAD_INPUT, "@include is not supported");
    }
    if (!isascii(first)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "outside double quotes only ASCII is allowed; is this a curly quote or a "
                         "no-break space?");
    }

    if (first == '#' || starts_with(*at, "//")) {
        *at += strcspn(*at, "\n");
    } else if (first == ']' || first == ')') {
        copy_list_end(at, out);
    } else if (first == '[') {
        buffer_append_byte(out, '(');
        (*at)++;
    } else {
        copy_bytes(at, 1, out);
    }
    return true;
}

/* The brackets that are open, outermost first. */
struct nesting {
    bool is_list[MAX_DEPTH];
    size_t depth;
};

static bool follow_nesting(struct nesting *nesting, char first, struct error *error)
{
    if (strchr("([{", first)) {
        if (nesting->depth == MAX_DEPTH) {
            return error_set(error, ERROR_BAD_INPUT, "this is nested more than %d deep", MAX_DEPTH);
        }
        nesting->is_list[nesting->depth++] = first != '{';
    } else if (strchr(")]}", first) && nesting->depth > 0) {
        nesting->depth--;
    }
    return true;
}

/* Strings that stand side by side are one, but in a list they more likely lack a comma. */
static bool begin_string(struct buffer *out, const struct nesting *nesting, struct error *error)
{
    size_t size = size_without_last_spaces(out);
    const char *last = size > 0 ? &out->data[size - 1] : " ";
    bool is_in_list = nesting->depth > 0 && nesting->is_list[nesting->depth - 1];
    if (*last == '"' && is_in_list) {
        return error_set(error, ERROR_BAD_INPUT,
                         "two texts in a list have no comma between them; add one, or write them "
                         "as one text");
    }

    bool may_follow = strchr("=:(\"", *last) || (*last == ',' && is_in_list);
    if (!may_follow) {
        /* libconfig stops here with the same syntax error, and has no string to leak. */
        buffer_append_byte(out, '?');
    }
    return true;
}

static void append_with_plain_newlines(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text != '\r') {
            buffer_append_byte(out, *text);
        } else if (text[1] != '\n') {
            buffer_append_byte(out, '\n');
        }
    }
}

static size_t line_of(const char *text, const char *at)
{
    size_t line = 1;
    for (; text < at; text++) {
        line += *text == '\n';
    }
    return line;
}

bool config_text_prepare(const char *path, const char *text, size_t size, struct buffer *out,
                         struct error *error)
{
    if (strlen(text) != size) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s:%zu: the file holds NUL bytes, as UTF-16 does; save it as UTF-8", path,
                         line_of(text, text + strlen(text)));
    }

    struct buffer plain = {0};
    append_with_plain_newlines(&plain, text + utf8_mark_size(text, size));

    const char *at = buffer_string(&plain);
    struct nesting nesting = {0};
    const char *key = ""; /* the last name, to which a string belongs */
    bool ok = true;
    while (ok && *at) {
        key = isalpha((unsigned char)*at) ? at : key;
        ok = (*at != '"' || begin_string(out, &nesting, error)) &&
             follow_nesting(&nesting, *at, error) && copy_token(&at, key, out, error);
    }
    if (!ok) {
        error_prefix(error, "%s:%zu", path, line_of(plain.data, at));
    }
    buffer_free(&plain);
    return ok;
}
