#include "job/models/thinking.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "text/chat/thinking_format.h"

Sheaf__Thinking *job_thinking_describe(const struct chat_template *template,
                                       const struct tokenizer *tokenizer)
{
    struct thinking_format format = thinking_format_find(template, tokenizer);
    Sheaf__Thinking view = SHEAF__THINKING__INIT;
    view.open = (char *)format.open;
    view.close = (char *)format.close;
    view.answer_open = (char *)format.answer_open;
    view.lead = format.lead;
    view.before_close = format.before_close;
    view.after_close = format.after_close;

    view.switch_variable = (char *)format.switch_variable;
    view.has_reads_budget = view.reads_budget = format.reads_budget;
    view.efforts = (char **)format.efforts;
    while (format.efforts && format.efforts[view.n_efforts]) {
        view.n_efforts++;
    }

    bool is_empty = sheaf__thinking__get_packed_size(&view) == 0;
    Sheaf__Thinking *thinking = is_empty ? NULL : framing_copy(&view.base);
    thinking_format_free(&format);
    return thinking;
}

const Sheaf__Thinking *job_thinking_of(const Sheaf__Seal *seal)
{
    static const Sheaf__Thinking none = SHEAF__THINKING__INIT;
    return seal->defaults && seal->defaults->thinking ? seal->defaults->thinking : &none;
}

/* A seal from the network may hold a text that cannot be encoded, which then has no tokens. */
static void encode(const struct tokenizer *tokenizer, const char *text, struct token_list *out)
{
    struct error ignored;
    if (text && text[0]) {
        tokenizer_encode_continuation(tokenizer, text, strlen(text), out, &ignored);
    }
}

static void fill_marker(const struct tokenizer *tokenizer, const char *text, struct marker *marker)
{
    encode(tokenizer, text, &marker->tokens);
    while (marker->tokens.count > 0 && text && *text) {
        struct spelled_token token = tokenizer_added_token_at(tokenizer, text, strlen(text));
        token_list_push(&marker->symbols, token.size > 0 ? token.id : marker_byte_symbol(*text));
        text += token.size > 0 ? token.size : 1;
    }
}

struct thinking_markers *job_thinking_create_markers(const Sheaf__Thinking *thinking,
                                                     const struct tokenizer *tokenizer)
{
    struct thinking_markers *markers = memory_allocate(1, sizeof *markers);
    encode(tokenizer, thinking->lead, &markers->open.tokens);
    fill_marker(tokenizer, thinking->open, &markers->open);
    fill_marker(tokenizer, thinking->close, &markers->close);
    fill_marker(tokenizer, thinking->answer_open, &markers->answer_open);
    encode(tokenizer, thinking->before_close, &markers->before_close);
    encode(tokenizer, thinking->after_close, &markers->after_close);

    /* As in gpt-oss's <|channel|>final <|constrain|>json<|message|>. */
    markers->answer_open.takes_attributes = markers->answer_open.symbols.count > 1;

    if (markers->open.symbols.count == 0 || markers->close.symbols.count == 0) {
        job_thinking_free_markers(markers);
        return NULL;
    }
    return markers;
}

void job_thinking_free_markers(struct thinking_markers *markers)
{
    if (markers) {
        marker_free(&markers->open);
        marker_free(&markers->close);
        marker_free(&markers->answer_open);
        token_list_free(&markers->before_close);
        token_list_free(&markers->after_close);
        free(markers);
    }
}
