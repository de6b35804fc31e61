#include "cli/flags/run_flags.h"

#include "base/memory.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/worker_pool.h"
#include "transport/wire.h"

enum {
    LEAST_LEASE_SECONDS = 2, /* heartbeats come once a second */
    MOST_LEASE_SECONDS = 24 * 60 * 60,
};

static const struct flag flags[] = {
    {"workers", "N", "worker processes, each with its own copy of the model (default: 1)"},
    {"update", NULL, "replace the job in --out with this one, and compute only what changed"},
    {"retry-failed", NULL, "run failed rows again, and accept repaired text for them"},
    {"require-out", NULL, "refuse a job without --out, for a script that stops and resumes it"},
    {"lease-seconds", "N",
     "how long a worker may be silent before its items go to others (default: 15)"},
    {"transport", "zmq|mpi", "how the ranks of mpirun or srun carry messages (default: zmq)"},
};

const struct flag_group run_flags = FLAG_GROUP("Run flags", flags);

bool run_flags_read_lease(const struct arguments *arguments, uint64_t *lease_ms,
                          struct error *error)
{
    size_t seconds = WIRE_LEASE_MS / 1000;
    bool ok = arguments_number(arguments, "lease-seconds", LEAST_LEASE_SECONDS, MOST_LEASE_SECONDS,
                               &seconds, error);
    *lease_ms = seconds * 1000;
    return ok;
}

static bool check_listening(const struct arguments *arguments, bool listens, struct error *error)
{
    return arguments_check_single(arguments, "listen", error) &&
           arguments_check_single(arguments, "group", error) &&
           (listens || (arguments_refuse(arguments, "keys", "without --listen", error) &&
                        arguments_refuse(arguments, "group", "without --listen", error) &&
                        arguments_refuse(arguments, "insecure", "without --listen", error)));
}

/* Workers that join bring their own flags. */
static bool refuse_worker_flags(const struct arguments *arguments, struct error *error)
{
    static const char *const names[] = {"threads", "max-batch", "memory", "isa", "device"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (!arguments_refuse(arguments, names[i], "with --workers 0; give it to `sheaf worker`",
                              error)) {
            return false;
        }
    }
    return true;
}

bool run_flags_read(const struct arguments *arguments, struct cluster_options *out,
                    struct error *error)
{
    static const char *const transports[] = {"zmq", "mpi"};
    size_t transport = 0;
    out->workers = 1;
    out->network = network_flags_to_listen(arguments);

    if (!arguments_number(arguments, "workers", 0, WORKER_POOL_MOST_WORKERS, &out->workers,
                          error) ||
        !run_flags_read_lease(arguments, &out->lease_ms, error) ||
        !arguments_choice(arguments, "transport", transports, ARRAY_LENGTH(transports), &transport,
                          error) ||
        !worker_flags_read(arguments, &out->engine, error)) {
        return false;
    }
    out->is_over_mpi = transport == 1;

    if (out->workers == 0 && !out->network.endpoint) {
        return error_set(error, ERROR_BAD_INPUT, "--workers 0 needs --listen, for others to join");
    }
    return check_listening(arguments, out->network.endpoint != NULL, error) &&
           (out->workers > 0 || refuse_worker_flags(arguments, error));
}

bool run_flags_check_job(const struct arguments *arguments, const struct job_spec *spec,
                         struct error *error)
{
    if (!spec->out && arguments_switch(arguments, "require-out")) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this job would keep nothing when it is stopped: give --out DIR, or set "
                         "`out` in its file");
    }
    return worker_flags_check_backend(arguments, spec->backend, error) &&
           (spec->out || arguments_refuse(arguments, "retry-failed", "without --out", error));
}
