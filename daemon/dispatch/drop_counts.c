#include "daemon/dispatch/drop_counts.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

enum {
    ROUTINE_UNLOGGED = 1024
};

/* These happen in normal operation, and need no one's attention. */
static bool is_routine(enum drop_reason reason)
{
    return reason == DROP_STALE || reason == DROP_REPEATED || reason == DROP_OVERLOAD;
}

void drop_counts_add(struct dispatch_counters *counters, enum drop_reason reason,
                     const char *format, ...)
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
