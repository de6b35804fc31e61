/* Taking a reply apart into its text and its calls. It reads marked text that ends with NUL. */
#pragma once

#include "base/buffer.h"
#include "grammar/tools/syntax.h"

struct tool_call {
    const char *name; /* borrowed from the list of tools */
    struct buffer arguments_json;
};

/* Zero-initialised is empty. */
struct tool_reply {
    /* The bytes of the marked text that are the reply's text. */
    size_t text_start;
    size_t text_end;

    struct tool_call *calls;
    size_t count;
    size_t capacity;

    /* The reply ends inside its calls. They are then left out, and stay in the text. */
    bool is_cut;
};

/* For a reply that its grammar allows, or the start of one. */
void tool_reply_parse(const struct tool_syntax *syntax, const json_t *tools, const char *text,
                      struct tool_reply *out);

/* Adds the calls with which the text starts, and returns where they end; NULL if there are none. */
const char *tool_reply_read_calls(const struct tool_syntax *syntax, const json_t *tools,
                                  const char *text, struct tool_reply *out);

void tool_reply_free(struct tool_reply *reply);
