/* The `input` of /v1/responses, as the messages of a chat. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* `input` is text or a list of items, and `instructions` is text or NULL. Returns a new array, for
 * chat_messages_read to check. A failure is ERROR_BAD_ROW. */
json_t *input_items_to_messages(json_t *input, json_t *instructions, struct error *error);
