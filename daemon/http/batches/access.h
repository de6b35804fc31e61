/* What the routes for files and batches share: finding records for a caller, and making room for
 * new ones. A call that fails has refused the request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "daemon/http/batches/catalog.h"
#include "daemon/http/exchange.h"

/* A new record. Another owner's is answered exactly as one that does not exist, and `action` is
 * then recorded as denied. */
json_t *access_find(struct http_exchange *exchange, const char *kind, const char *id,
                    const char *action);

/* A new object with a page of the caller's records as its "data", by the URL's `after` and `limit`.
 * `query` has the kind, the label, the order and the default limit. */
json_t *access_list(struct http_exchange *exchange, struct catalog_query query, size_t most);

/* Whether the caller may have one more file, and that many more bytes. */
bool access_check_quota(struct http_exchange *exchange, uint64_t more_bytes,
                        struct catalog_usage *usage);

/* Whether the disk has that much room beside its reserve. */
bool access_check_disk(struct http_exchange *exchange, uint64_t more_bytes);

/* Writes to the audit log that the caller has done something to a record. */
void access_record(const struct http_exchange *exchange, const char *action, const json_t *record);

/* The seconds of an `expires_after`, or 0 if they or its anchor, which may be NULL, are wrong. */
int64_t access_check_expiry(struct http_exchange *exchange, const char *name, const char *anchor,
                            int64_t seconds);
