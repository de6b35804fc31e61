/* The messages of a conversation, in the form of OpenAI's API. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* Checks what a user gave, and returns a new array as templates expect it: text parts are joined by
 * line breaks, and the role "developer" is "system". Other members are passed on. A failure is
 * ERROR_BAD_ROW.
 *
 * With `normalizes` it goes on as vLLM does: null members go, an assistant's null content is empty,
 * a tool call's arguments are an object and not its JSON, and reasoning has each of its names. An
 * assistant's refusal joins its content. */
json_t *chat_messages_read(const json_t *given, bool normalizes, struct error *error);

/* A new message. It takes over `content`. */
json_t *chat_message_create(const char *role, json_t *content);

/* Whether this is one of the names that a message's reasoning goes by. */
bool chat_message_names_reasoning(const char *member);

/* Sets it under the names that templates read. It takes over `reasoning`. */
void chat_message_set_reasoning(json_t *message, json_t *reasoning);

/* The last of the messages that has this role, borrowed; NULL if none does. */
json_t *chat_messages_find_last(const json_t *messages, const char *role);
