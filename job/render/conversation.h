/* A row as a conversation: its messages, or under chat its prompt, with what the job adds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "model/chat/chat_template.h"
#include "model/tokenizer/tokenizer.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* Zero-initialised is empty. */
struct conversation {
    json_t *messages;
    json_t *kwargs;   /* the row's over the job's */
    json_t *own_text; /* the content of the last user message; NULL if there is none */
};

/* Whether the model reads the row through its chat template. */
bool conversation_is_row(const Sheaf__Seal *seal, const Sheaf__Row *row);

/* ERROR_BAD_INPUT, asking for --chat or --chat=false, if that was not decided and matters here. */
bool conversation_check_decided(const Sheaf__Seal *seal, const Sheaf__Row *row,
                                struct error *error);

/* For such a row. With a tokenizer, the special tokens in what the row gives are escaped; without,
 * pass NULL. Free `out` whether or not this succeeds. */
bool conversation_read(const Sheaf__Seal *seal, const Sheaf__Row *row,
                       const struct tokenizer *tokenizer, struct conversation *out,
                       struct error *error);

void conversation_free(struct conversation *conversation);

/* Appends what the model reads, with `text` in place of the own text. */
bool conversation_render(const struct conversation *conversation,
                         const struct chat_template *template, const char *text, size_t size,
                         struct buffer *out, struct error *error);

/* Appends the last user message of a row's `messages_json`, to show what the row is about. */
void conversation_append_question(struct buffer *out, const char *messages_json);
