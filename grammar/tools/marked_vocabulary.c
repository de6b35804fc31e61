#include "grammar/tools/marked_vocabulary.h"

#include "base/memory.h"

struct marked_vocabulary {
    struct vocabulary vocabulary; /* first, so that a pointer to it points to the whole */
    const struct vocabulary *plain;
    const struct tool_syntax *syntax;
};

static const char marks[] = "\xF5\xF6\xF7\xF8\xF9\xFA\xFB\xFC\xFD\xFE\xFF";

static const char *token_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const struct marked_vocabulary *whole = (const struct marked_vocabulary *)vocabulary;
    const char *spelling = whole->plain->special_text(whole->plain, id, size);
    if (*size > 0) {
        uint8_t mark = tool_syntax_mark(whole->syntax, spelling, *size);
        *size = 1;
        return &marks[mark - TOOL_FIRST_MARK];
    }

    /* A token that could pass for a mark gets no bytes, so that no grammar allows it. */
    const char *bytes = whole->plain->token_bytes(whole->plain, id, size);
    for (size_t i = 0; i < *size; i++) {
        if (tool_is_mark(bytes[i])) {
            *size = 0;
        }
    }
    return bytes;
}

struct vocabulary *marked_vocabulary_create(const struct vocabulary *plain,
                                            const struct tool_syntax *syntax)
{
    struct marked_vocabulary *whole = memory_allocate(1, sizeof *whole);
    *whole = (struct marked_vocabulary){
        .vocabulary = {.eos_ids = plain->eos_ids, .token_bytes = token_bytes},
        .plain = plain,
        .syntax = syntax,
    };
    return &whole->vocabulary;
}
