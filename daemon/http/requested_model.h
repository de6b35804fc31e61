/* The served model that a request names. If there is none, these refuse it and return NULL. */
#pragma once

#include "daemon/http/exchange.h"

/* `name` may be NULL, if only one model is served. */
const struct served_model *requested_model(struct http_exchange *exchange, const char *name);

/* By the body's "model". */
const struct served_model *requested_model_of_body(struct http_exchange *exchange,
                                                   const json_t *body);
