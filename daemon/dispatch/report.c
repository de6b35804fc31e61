#include "daemon/dispatch/report.h"

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {
        [JOB_WAITING] = "waiting",       [JOB_RUNNING] = "running",     [JOB_PAUSED] = "paused",
        [JOB_UNSERVABLE] = "unservable", [JOB_FINISHING] = "finishing", [JOB_STOPPING] = "stopping",
        [JOB_COMPLETE] = "complete",     [JOB_WITHDRAWN] = "withdrawn", [JOB_FAILED] = "failed",
    };
    return names[state];
}

bool job_state_has_ended(enum job_state state)
{
    return state == JOB_COMPLETE || state == JOB_WITHDRAWN || state == JOB_FAILED;
}

const char *worker_activity_name(enum worker_activity activity)
{
    static const char *const names[] = {
        [ACTIVITY_IDLE] = "idle",
        [ACTIVITY_LOADING] = "loading",
        [ACTIVITY_WORKING] = "working",
        [ACTIVITY_DRAINING] = "draining",
    };
    return names[activity];
}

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
