#include "grammar/tools/syntax.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

static char *mark_part(const char *part, const json_t *markers)
{
    struct buffer marked = {0};
    while (*part != '\0') {
        char byte = *part;
        size_t longest = 0;
        for (size_t i = 0; i < json_array_size(markers); i++) {
            const char *marker = json_string_value(json_array_get(markers, i));
            if (strlen(marker) > longest && strncmp(part, marker, strlen(marker)) == 0) {
                byte = (char)(TOOL_FIRST_MARK + i);
                longest = strlen(marker);
            }
        }
        buffer_append_byte(&marked, byte);
        part += longest > 0 ? longest : 1;
    }
    return buffer_take(&marked);
}

struct tool_syntax *tool_syntax_create(size_t format_index, const json_t *markers)
{
    assert(json_array_size(markers) <= TOOL_OTHER_MARK - TOOL_FIRST_MARK);
    struct tool_syntax *syntax = memory_allocate(1, sizeof *syntax);
    syntax->format_index = format_index;
    syntax->format = tool_format_at(format_index);
    syntax->markers = markers ? json_deep_copy(markers) : json_array();

    for (size_t i = 0; i < TOOL_PART_COUNT; i++) {
        const char *part = syntax->format->parts[i];
        syntax->parts[i] = part ? mark_part(part, markers) : NULL;
    }

    const char *first = syntax->parts[syntax->parts[TOOL_BEFORE] ? TOOL_BEFORE : TOOL_CALL];
    for (const char *at = first; at; at = tool_pattern_next(at)) {
        assert(syntax->opening_count < TOOL_MAX_OPENINGS);
        size_t size = tool_is_mark(at[0]) ? 1 : strcspn(at, " $");
        syntax->openings[syntax->opening_count++] = memory_copy(at, size);
    }
    return syntax;
}

void tool_syntax_free(struct tool_syntax *syntax)
{
    if (!syntax) {
        return;
    }
    for (size_t i = 0; i < TOOL_PART_COUNT; i++) {
        free(syntax->parts[i]);
    }
    for (size_t i = 0; i < syntax->opening_count; i++) {
        free(syntax->openings[i]);
    }
    json_decref(syntax->markers);
    free(syntax);
}

uint8_t tool_syntax_mark(const struct tool_syntax *syntax, const char *spelling, size_t size)
{
    for (size_t i = 0; i < json_array_size(syntax->markers); i++) {
        const json_t *marker = json_array_get(syntax->markers, i);
        if (json_string_length(marker) == size &&
            memcmp(json_string_value(marker), spelling, size) == 0) {
            return (uint8_t)(TOOL_FIRST_MARK + i);
        }
    }
    return TOOL_OTHER_MARK;
}

const char *tool_syntax_find_opening(const struct tool_syntax *syntax, const char *text)
{
    const char *first = NULL;
    for (size_t i = 0; i < syntax->opening_count; i++) {
        const char *found = strstr(text, syntax->openings[i]);
        if (found && (!first || found < first)) {
            first = found;
        }
    }
    return first;
}
