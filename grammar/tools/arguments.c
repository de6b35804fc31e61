#include "grammar/tools/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "grammar/automaton.h"
#include "grammar/compiled.h"
#include "grammar/tools/notation.h"

enum {
    MAX_RETRIES = 1 << 16
};

static const char word_bytes[] = "0123456789+-.EFNTaeflnorstu";

/* Templates print Python's values, so models learn these too. */
static const char *const python_words[][2] = {
    {"True", "true"}, {"False", "false"}, {"None", "null"}};

bool arguments_skip(const char **cursor, const char *text)
{
    bool is_next = strncmp(*cursor, text, strlen(text)) == 0;
    *cursor += is_next ? strlen(text) : 0;
    return is_next;
}

void arguments_skip_space(const char **cursor)
{
    *cursor += strspn(*cursor, " \t\n");
}

/* Appends the text up to `ending` as a JSON string, and moves past both. */
static bool read_until(const char **cursor, const char *ending, struct buffer *out)
{
    const char *end = strstr(*cursor, ending);
    if (end) {
        json_append_string(out, *cursor, (size_t)(end - *cursor));
        *cursor = end + strlen(ending);
    }
    return end != NULL;
}

static bool read_scalar(const char *quote, const char **cursor, struct buffer *out)
{
    if (quote && arguments_skip(cursor, quote)) {
        return read_until(cursor, quote, out);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(python_words); i++) {
        if (arguments_skip(cursor, python_words[i][0])) {
            buffer_append_string(out, python_words[i][1]);
            return true;
        }
    }

    size_t size = strspn(*cursor, word_bytes);
    if (**cursor == '"') {
        const char *end = json_string_end(*cursor);
        size = *end == '"' ? (size_t)(end + 1 - *cursor) : 0;
    }
    buffer_append(out, *cursor, size);
    *cursor += size;
    return size > 0;
}

/* JSON or, with a `quote`, JSON with bare keys and unescaped strings. */
static bool read_value(const char *quote, const char **cursor, struct buffer *out)
{
    struct buffer open = {0}; /* the brackets that are not closed yet */
    bool ok = true;
    do {
        if (!quote) {
            arguments_skip_space(cursor);
        }

        char byte = **cursor;
        int last = open.size > 0 ? out->data[out->size - 1] : ':';
        bool is_at_key = (last == '{' || last == ',') && open.data[open.size - 1] == '{';
        if (quote && is_at_key && byte != '}' && strncmp(*cursor, quote, strlen(quote)) != 0) {
            ok = read_until(cursor, ":", out);
            buffer_append_byte(out, ':');
        } else if (byte == '{' || byte == '[') {
            buffer_append_byte(&open, byte);
            buffer_append_byte(out, *(*cursor)++);
        } else if (open.size > 0 && byte != '\0' && strchr("}],:", byte)) {
            buffer_truncate(&open, open.size - (byte == '}' || byte == ']'));
            buffer_append_byte(out, *(*cursor)++);
        } else {
            ok = strchr("{[,:", last) && read_scalar(quote, cursor, out);
        }
    } while (ok && open.size > 0);

    buffer_free(&open);
    return ok;
}

/* Between tags, 12 may be a number or a string. Each reading is tried on the grammar of the tool's
 * arguments as JSON, with the string last. */
struct tagged_reader {
    const struct tool_syntax *syntax;
    struct automaton *automaton;
    struct buffer *out;
    size_t retries;
    const char *end;
};

static bool read_tagged_value(const struct tagged_reader *reader, bool as_string,
                              const char **cursor)
{
    const char *ending = reader->syntax->parts[TOOL_VALUE_CLOSE];
    if (as_string) {
        return read_until(cursor, ending, reader->out);
    }
    return **cursor != '\0' && !strchr("\" \t\n", **cursor) &&
           read_value(NULL, cursor, reader->out) && arguments_skip(cursor, ending);
}

/* The state after what has been appended from `start` on. */
static term_id advance(const struct tagged_reader *reader, term_id state, size_t start)
{
    const struct buffer *out = reader->out;
    return automaton_read(reader->automaton, state, out->data + start, out->size - start);
}

static bool read_members(struct tagged_reader *reader, const char *cursor, term_id state,
                         bool is_first)
{
    char *const *parts = reader->syntax->parts;
    struct buffer *out = reader->out;
    size_t start = out->size;

    arguments_skip_space(&cursor);
    if (!arguments_skip(&cursor, parts[TOOL_KEY_OPEN])) {
        buffer_append_string(out, is_first ? "{}" : "}");
        reader->end = cursor;
        return advance(reader, state, start) != TERM_NOTHING;
    }

    buffer_append_byte(out, is_first ? '{' : ',');
    if (!read_until(&cursor, parts[TOOL_KEY_CLOSE], out)) {
        return false;
    }
    buffer_append_byte(out, ':');

    size_t value_start = out->size;
    for (int as_string = 0; as_string <= 1 && reader->retries < MAX_RETRIES; as_string++) {
        const char *rest = cursor;
        buffer_truncate(out, value_start);
        term_id next = read_tagged_value(reader, as_string, &rest) ? advance(reader, state, start)
                                                                   : TERM_NOTHING;
        if (next != TERM_NOTHING && read_members(reader, rest, next, false)) {
            return true;
        }
        reader->retries += next != TERM_NOTHING;
    }
    return false;
}

static bool read_tagged(const struct tool_syntax *syntax, const json_t *tool, const char **cursor,
                        struct buffer *out)
{
    struct error ignored;
    struct grammar *grammar = notation_compile_json(tool, &ignored);
    if (!grammar) {
        return false;
    }

    struct tagged_reader reader = {
        .syntax = syntax, .automaton = automaton_create(grammar->terms), .out = out};
    bool ok = read_members(&reader, *cursor, grammar->root, true);
    if (ok) {
        *cursor = reader.end;
    }

    automaton_free(reader.automaton);
    grammar_free(grammar);
    return ok;
}

bool arguments_read(const struct tool_syntax *syntax, const json_t *tool, const char **cursor,
                    struct buffer *out)
{
    if (syntax->parts[TOOL_KEY_OPEN]) {
        return read_tagged(syntax, tool, cursor, out);
    }
    return **cursor == '{' && read_value(syntax->parts[TOOL_QUOTE], cursor, out);
}
