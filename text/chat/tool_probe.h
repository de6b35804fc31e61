/* Whether a chat template shows the model its tools, and in which format it writes calls. Found by
 * rendering a conversation with a call, and reading that back. */
#pragma once

#include "grammar/tools/syntax.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

struct tool_probe {
    bool shows_tools;
    struct tool_syntax *syntax; /* NULL if the format is unknown; otherwise the caller's to free */
    struct error fault;         /* why either is lacking */
};

struct tool_probe tool_probe_run(const struct chat_template *template,
                                 const struct tokenizer *tokenizer);
