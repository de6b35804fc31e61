/* The fields that give a row's variables to the chat template. They are data in every row, and in a
 * conversation they have this meaning besides. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* Zero-initialised is empty. */
struct row_chat {
    struct buffer kwargs_json; /* empty if there are none */
    json_t *switches;          /* fields that stand for chat_template_kwargs, or NULL */
};

/* Takes a data field of any name, and passes over the others. */
void row_chat_note_field(struct row_chat *chat, const char *name, const struct buffer *json,
                         bool takes_switches);

/* After the last field: leaves `kwargs_json` empty unless it is an object that a conversation may
 * use. A failure is ERROR_BAD_ROW. */
bool row_chat_settle(struct row_chat *chat, bool is_chat, struct error *error);

void row_chat_free(struct row_chat *chat);
