#include "daemon/dispatch/drop_counts.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

enum {
    ROUTINE_UNLOGGED = 1024
};

const char *drop_reason_name(enum drop_reason reason)
{
    static const char *const names[DROP_REASON_COUNT] = {
        [DROP_MALFORMED] = "malformed",
        [DROP_OVERSIZED] = "oversized",
        [DROP_WRONG_VERSION] = "wrong_version",
        [DROP_FORBIDDEN] = "forbidden",
        [DROP_STALE] = "stale",
        [DROP_REPEATED] = "repeated",
        [DROP_OVERLOAD] = "overload",
    };
    return names[reason];
}

/* These come about in the ordinary course of things, and need no one's attention. */
static bool is_routine(enum drop_reason reason)
{
    return reason == DROP_STALE || reason == DROP_REPEATED || reason == DROP_OVERLOAD;
}

void tally_drop(struct dispatcher_counters *counters, enum drop_reason reason, const char *format,
                ...)
{
    uint64_t count = ++counters->dropped[reason];
    if ((count & (count - 1)) != 0 || (is_routine(reason) && count < ROUTINE_UNLOGGED)) {
        return;
    }

    char detail[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    log_write(is_routine(reason) ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
              "dropped a message (%s, %" PRIu64 " so far): %s", drop_reason_name(reason), count,
              detail);
}
