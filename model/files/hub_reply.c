#include "model/files/hub_reply.h"

#include <inttypes.h>
#include <regex.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    MS_PER_SECOND = 1000,
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 8000,
    WAIT_LIMIT_MINUTES = 10, /* for one request in all */
    WAIT_LIMIT_MS = WAIT_LIMIT_MINUTES * 60 * MS_PER_SECOND,
};

long hub_reply_status(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *hub_reply_header(CURL *curl, const char *name)
{
    struct curl_header *header = NULL;
    bool is_there = curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return is_there ? header->value : "";
}

bool hub_reply_is_busy(CURL *curl)
{
    long status = hub_reply_status(curl);
    return status == HTTP_REQUEST_TIMEOUT || status == HTTP_TOO_MANY_REQUESTS ||
           status >= HTTP_SERVER_ERROR;
}

bool hub_reply_fail(CURL *curl, const char *endpoint, enum error_code code, struct error *error)
{
    struct buffer message = {0};
    log_append_escaped(&message, hub_reply_header(curl, "X-Error-Message"));
    error_set(error, code, "%s answered HTTP %ld%s%s", endpoint, hub_reply_status(curl),
              message.size > 0 ? ": " : "", buffer_string(&message));
    buffer_free(&message);
    return false;
}

/* A header such as `"resolvers";r=0;t=55` gives the requests that remain, and the seconds until
 * there are more (draft-ietf-httpapi-ratelimit-headers). False unless none remain. */
static bool parse_rate_limit(const char *header, uint64_t *seconds)
{
    regex_t pattern;
    if (regcomp(&pattern, "; *r *= *0 *; *t *= *([0-9]+)", REG_EXTENDED) != 0) {
        return false;
    }

    regmatch_t groups[2];
    bool is_spent = regexec(&pattern, header, 2, groups, 0) == 0;
    if (is_spent) {
        /* One more, as the hub rounds down. */
        *seconds = size_min(strtoull(header + groups[1].rm_so, NULL, 10), UINT32_MAX) + 1;
    }
    regfree(&pattern);
    return is_spent;
}

static uint64_t choose_pause_ms(CURL *curl, unsigned earlier_retries)
{
    uint64_t seconds = 0;
    bool is_told = hub_reply_status(curl) == HTTP_TOO_MANY_REQUESTS &&
                   parse_rate_limit(hub_reply_header(curl, "RateLimit"), &seconds);

    curl_off_t retry_after = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    if (retry_after > 0 || hub_reply_header(curl, "Retry-After")[0] == '0') {
        seconds = size_max(seconds, size_min((uint64_t)retry_after, UINT32_MAX));
        is_told = true;
    }

    return is_told ? seconds * MS_PER_SECOND
                   : size_min((uint64_t)FIRST_PAUSE_MS << earlier_retries, LONGEST_PAUSE_MS);
}

bool hub_reply_await_retry(CURL *curl, const char *name, struct hub_retries *retries,
                           struct error *error)
{
    if (retries->count >= retries->limit) {
        return false;
    }

    uint64_t pause_ms = choose_pause_ms(curl, retries->count);
    if (retries->waited_ms + pause_ms > WAIT_LIMIT_MS) {
        return error_prefix(error,
                            "told to try again in %" PRIu64 " s, but Sheaf waits %d minutes in all",
                            pause_ms / MS_PER_SECOND, WAIT_LIMIT_MINUTES);
    }

    retries->count++;
    retries->waited_ms += pause_ms;
    log_write(LOG_LEVEL_WARNING, "%s: %s; waiting %g s before retry %u of %u", name, error->message,
              (double)pause_ms / MS_PER_SECOND, retries->count, retries->limit);
    clock_sleep_ms(pause_ms);
    return true;
}
