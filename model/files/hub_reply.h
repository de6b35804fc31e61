/* What the hub answered to the last request of a libcurl handle, and whether to ask again. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_SERVER_ERROR = 500,
};

/* 0 when there was no reply. */
long hub_reply_status(CURL *curl);

/* "" when absent. Valid until the next request. */
const char *hub_reply_header(CURL *curl, const char *name);

/* Whether the status is that of a passing fault. */
bool hub_reply_is_busy(CURL *curl);

/* Sets an error with the status and the hub's own message, and returns false. */
bool hub_reply_fail(CURL *curl, const char *endpoint, enum error_code code, struct error *error);

/* The retries of one request. Start with only `limit` set. */
struct hub_retries {
    unsigned limit;
    unsigned count;
    uint64_t waited_ms;
};

/* After the failure in `error`, logs it and waits for as long as the reply asks, or else twice as
 * long as last time. False when the retries are spent, or the wait would be too long. */
bool hub_reply_await_retry(CURL *curl, const char *name, struct hub_retries *retries,
                           struct error *error);
