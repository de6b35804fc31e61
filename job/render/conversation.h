/* A row as a conversation: its messages, or under chat its prompt, with what the job adds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"
#include "text/tokenizer/escape.h"

/* Zero-initialised is empty. */
struct conversation {
    /* What the row gives. */
    json_t *messages;
    json_t *kwargs;
    json_t *own_text; /* the content of the last user message; NULL if there is none */

    bool has_tools; /* those of the setting, which are among `kwargs` */

    /* What the job adds; either may be NULL. */
    json_t *system_message;
    json_t *job_kwargs;
};

/* Whether the model reads the row through its chat template. */
bool conversation_is_row(const Sheaf__Seal *seal, const Sheaf__Row *row);

/* ERROR_BAD_INPUT, asking for --chat or --chat=false, if that was not decided and matters here. */
bool conversation_check_decided(const Sheaf__Seal *seal, const Sheaf__Row *row,
                                struct error *error);

/* For such a row. Free `out` whether or not this succeeds. */
bool conversation_read(const Sheaf__Seal *seal, const Sheaf__Row *row, struct conversation *out,
                       struct error *error);

void conversation_free(struct conversation *conversation);

/* The value of its continue_final_message, borrowed; NULL if that is off. */
const json_t *conversation_continues(const struct conversation *conversation);

/* A new object of the whole conversation's "messages" and "kwargs", with what the row gives
 * escaped. `question` is put in place of the own text as it is, unless it is NULL. */
json_t *conversation_assemble(const struct conversation *conversation,
                              const struct tokenizer *tokenizer, enum escape_level level,
                              const struct buffer *question);

/* Appends the last user message of a row's `messages_json`, to show what the row is about. */
void conversation_append_question(struct buffer *out, const char *messages_json);

/* The job's system message if the row gets it, or else NULL. */
const char *conversation_added_system(const Sheaf__Seal *seal, const Sheaf__Row *row);
