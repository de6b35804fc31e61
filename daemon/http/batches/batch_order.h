/* The body of POST /v1/batches. */
#pragma once

#include <jansson.h>

#include "daemon/http/exchange.h"

/* The new record that it asks for; or NULL, and the request is refused. Its input is not looked up.
 */
json_t *batch_order_read(struct http_exchange *exchange);

/* Whether two records were ordered in the same words. */
bool batch_order_equal(const json_t *a, const json_t *b);
