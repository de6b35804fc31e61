/* Answering clients. Nothing in a request is trusted, and nothing is remembered of one: each is
 * safe to repeat, and one that must wait its turn is answered as pending, to be sent again. */
#pragma once

#include "daemon/service/request_context.h"

/* Answers now, or when a background task has finished. */
void requests_handle(const struct request_context *context, const struct caller *caller,
                     peer_id client, const Sheaf__Request *request);

/* The same for a request from within this process. */
void requests_handle_local(const struct request_context *context, const struct caller *caller,
                           struct reply_listener listener, const Sheaf__Request *request);
