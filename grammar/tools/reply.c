#include "grammar/tools/reply.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/tools/arguments.h"
#include "grammar/tools/offer.h"

struct call_reader {
    const struct tool_syntax *syntax;
    const json_t *tools;
    const json_t *tool; /* once its name has been read */
    struct buffer arguments;
};

static bool read_field(struct call_reader *reader, char letter, const char **cursor)
{
    if (letter == 'A') {
        buffer_truncate(&reader->arguments, 0);
        return arguments_read(reader->syntax, reader->tool, cursor, &reader->arguments);
    }

    char *word = memory_copy(*cursor, tool_name_size(*cursor));
    *cursor += strlen(word);
    if (letter == 'N') {
        reader->tool = tool_list_find(reader->tools, word);
    }
    free(word);
    return letter != 'N' || reader->tool != NULL;
}

/* Where the spelling ends in the text, or NULL. */
static const char *match_spelling(struct call_reader *reader, const char *pattern, const char *text)
{
    size_t size = tool_pattern_size(pattern);
    for (size_t i = 0; i < size; i++) {
        if (pattern[i] == ' ') {
            arguments_skip_space(&text);
        } else if (pattern[i] == '$') {
            if (!read_field(reader, pattern[++i], &text)) {
                return NULL;
            }
        } else if (*text++ != pattern[i]) {
            return NULL;
        }
    }
    return text;
}

/* A part that the format lacks is empty. `text` is NULL after an earlier part failed to match. */
static const char *match(struct call_reader *reader, enum tool_part part, const char *text)
{
    const char *pattern = reader->syntax->parts[part];
    if (!pattern || !text) {
        return text;
    }

    const char *end = NULL;
    for (; pattern && !end; pattern = tool_pattern_next(pattern)) {
        end = match_spelling(reader, pattern, text);
    }
    return end;
}

static void keep_call(struct call_reader *reader, struct tool_reply *reply)
{
    reply->calls =
        memory_grow(reply->calls, &reply->capacity, reply->count + 1, sizeof *reply->calls);
    reply->calls[reply->count++] = (struct tool_call){tool_name(reader->tool), reader->arguments};
    reader->arguments = (struct buffer){0};
}

static void drop_calls(struct tool_reply *reply)
{
    while (reply->count > 0) {
        buffer_free(&reply->calls[--reply->count].arguments_json);
    }
}

const char *tool_reply_read_calls(const struct tool_syntax *syntax, const json_t *tools,
                                  const char *text, struct tool_reply *out)
{
    struct call_reader reader = {.syntax = syntax, .tools = tools};
    const char *end = NULL;
    const char *next = match(&reader, TOOL_BEFORE, text);
    while ((next = match(&reader, TOOL_CALL, next)) != NULL) {
        keep_call(&reader, out);
        end = next;
        next = syntax->parts[TOOL_BETWEEN] ? match(&reader, TOOL_BETWEEN, next) : NULL;
    }

    end = match(&reader, TOOL_AFTER, end);
    buffer_free(&reader.arguments);
    if (!end) {
        drop_calls(out);
    }
    return end;
}

/* Finds the reply's text, and returns where its calls would start; NULL if it opens none. */
static const char *find_text(const struct tool_syntax *syntax, const char *text,
                             struct tool_reply *out)
{
    char *const *parts = syntax->parts;
    size_t size = strlen(text);
    const char *start = text;
    const char *end = NULL;
    const char *calls = NULL;

    if (!syntax->format->stands_alone) {
        end = calls = tool_syntax_find_opening(syntax, text);
    } else if (parts[TOOL_PREFACE_OPEN] && arguments_skip(&start, parts[TOOL_PREFACE_OPEN])) {
        end = strstr(start, parts[TOOL_PREFACE_CLOSE]);
        calls = end ? end + strlen(parts[TOOL_PREFACE_CLOSE]) : NULL;
    } else if (!parts[TOOL_REPLY_OPEN] || !arguments_skip(&start, parts[TOOL_REPLY_OPEN])) {
        end = calls = text;
    }

    while (end && end > start && isspace((unsigned char)end[-1])) {
        end--;
    }
    out->text_start = (size_t)(start - text);
    out->text_end = end ? (size_t)(end - text) : size;
    return calls;
}

/* For a reply that does not parse as calls. */
static bool was_meant_as_calls(const struct tool_syntax *syntax, const char *calls)
{
    if (!syntax->format->stands_alone) {
        return true;
    }
    for (const char *at = calls; *at != '\0'; at++) {
        if (tool_is_marker(*at)) {
            return true;
        }
    }
    return !syntax->parts[TOOL_REPLY_OPEN] && calls[0] == syntax->openings[0][0];
}

void tool_reply_parse(const struct tool_syntax *syntax, const json_t *tools, const char *text,
                      struct tool_reply *out)
{
    const char *calls = find_text(syntax, text, out);
    if (!calls) {
        return;
    }

    const char *rest = tool_reply_read_calls(syntax, tools, calls, out);
    if (rest) {
        arguments_skip_space(&rest);
    }
    if (!rest || *rest != '\0') {
        drop_calls(out);
        out->text_end = strlen(text);
        out->is_cut = was_meant_as_calls(syntax, calls);
    }
}

void tool_reply_free(struct tool_reply *reply)
{
    drop_calls(reply);
    free(reply->calls);
}
