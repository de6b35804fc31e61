/* sheaf serve: the daemon. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/flags/config_flags.h"
#include "cli/flags/http_flags.h"
#include "cli/flags/model_root_flags.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/plugin_flags.h"
#include "cli/flags/run_flags.h"
#include "cli/flags/team_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/scratch.h"
#include "cluster/signals.h"
#include "cluster/worker_pool.h"
#include "daemon/metrics/metrics.h"
#include "daemon/service/service.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    YEAR_SECONDS = 365 * DAY_SECONDS,
};

static const struct flag flags[] = {
    {"state", "DIR", "the folder that keeps the queue and every job's results"},
    {"workers", "N",
     "worker processes of its own, on this host (default: 0 with --listen, else 1)"},
    {"metrics", "HOST:PORT", "serve Prometheus's /metrics, and /healthz, over HTTP"},
    {"metrics-jobs", NULL, "show every job's id and progress there, even if the daemon is shared"},
    {"lease-seconds", "N",
     "how long a worker may be silent before its items go to others (default: 15)"},
    {"slice-seconds", "N",
     "the least time that a worker gives a job before one of equal priority has its turn "
     "(default: 60)"},
    {"upload-seconds", "N", "how long an unfinished upload is kept (default: 86400)"},
};

static const struct flag_group group = FLAG_GROUP("Daemon", flags);

struct server {
    struct service_options options;
    struct model_roots roots;
    struct state state;
    struct team team;
    struct metrics *metrics;
    struct service *service;
    int signal_fd;

    struct http_options http_options;
    struct served_models models;
    struct http_server *http;

    struct worker_pool_options pool_options;
    struct scratch scratch; /* holds the socket of its own workers */
    struct worker_pool *pool;
};

static bool check_required(const struct arguments *arguments, struct error *error)
{
    bool is_reachable = arguments_text(arguments, "listen") || arguments_text(arguments, "http");
    if (!arguments_text(arguments, "state") || !is_reachable) {
        return error_set(error, ERROR_BAD_INPUT,
                         "serve needs --state DIR and --listen ENDPOINT or --http PORT, or a "
                         "--config with them");
    }
    return arguments_text(arguments, "listen") ||
           (arguments_refuse(arguments, "keys", "without --listen", error) &&
            arguments_refuse(arguments, "group", "without --listen", error));
}

/* Without --listen no other worker could join. */
static bool read_workers(struct worker_pool_options *out, const struct arguments *arguments,
                         struct error *error)
{
    size_t least = arguments_text(arguments, "listen") ? 0 : 1;
    out->workers = least;
    if (!arguments_number(arguments, "workers", least, WORKER_POOL_MOST_WORKERS, &out->workers,
                          error)) {
        return false;
    }
    return out->workers > 0
               ? worker_flags_read(arguments, &out->engine, error)
               : arguments_refuse_group(arguments, &worker_flags, "without --workers", error);
}

static bool read_options(struct server *server, const struct arguments *arguments,
                         struct error *error)
{
    struct service_options *options = &server->options;
    size_t slice = 0;
    size_t upload = DAY_SECONDS;
    bool ok =
        arguments_check_single(arguments, "listen", error) &&
        arguments_check_single(arguments, "metrics", error) &&
        (arguments_text(arguments, "metrics") ||
         arguments_refuse(arguments, "metrics-jobs", "without --metrics", error)) &&
        arguments_check_single(arguments, "group", error) &&
        run_flags_read_lease(arguments, &options->lease_ms, error) &&
        arguments_number(arguments, "slice-seconds", 1, DAY_SECONDS, &slice, error) &&
        arguments_number(arguments, "upload-seconds", 1, YEAR_SECONDS, &upload, error) &&
        team_flags_read(arguments, &server->team, error) &&
        model_root_flags_read(arguments, &server->roots, error) &&
        plugin_flags_read_dir(arguments, &options->plugin_folder, error) &&
        check_required(arguments, error) && read_workers(&server->pool_options, arguments, error) &&
        http_flags_read(arguments, &server->http_options, &server->models, &server->roots, error);

    options->slice_ms = slice * 1000;
    options->upload_seconds = upload;
    return ok;
}

static void record_refusal(void *audit, const struct peer_identity *peer, const char *message)
{
    struct caller stranger = {.via = peer->proof == PROOF_KEY ? "key" : "user"};
    memcpy(stranger.name, peer->name, sizeof stranger.name);
    audit_record(audit, &(struct audit_event){&stranger, "connect", NULL, AUDIT_DENIED, message});
}

static bool start_workers(struct server *server, struct error *error)
{
    if (server->pool_options.workers == 0) {
        if (server->http_options.address) {
            log_write(LOG_LEVEL_INFO, "requests wait until a `sheaf worker` connects; --workers N "
                                      "would start some here");
        }
        return true;
    }

    server->pool_options.route = (struct child_route){
        .network.endpoint = server->scratch.endpoint,
        .model_roots = &server->roots,
    };
    server->pool_options.engine.plugin_place = server->options.plugin_folder;
    server->pool = worker_pool_start(&server->pool_options, error);
    return server->pool != NULL;
}

static bool start_http(struct server *server, struct error *error)
{
    struct http_options *options = &server->http_options;
    if (!options->address) {
        return true;
    }

    options->site.state = &server->state;
    options->site.team = &server->team;
    options->site.audit = server->options.audit;
    options->site.loop = server->options.loop_calls = loop_calls_create(error);
    server->http = options->site.loop ? http_server_start(options, error) : NULL;
    return server->http != NULL;
}

static bool start(struct server *server, const struct arguments *arguments, struct error *error)
{
    const char *folder = arguments_text(arguments, "state");
    struct network_options network = network_flags_to_listen(arguments);

    server->signal_fd = signals_catch(error);
    if (server->signal_fd < 0 || !state_open(&server->state, folder, error)) {
        return false;
    }

    server->team.daemon_user = server->state.user;
    server->options.team = &server->team;
    if (!(server->options.audit = audit_open(folder, AUDIT_FILE_BYTES, error))) {
        return false;
    }
    network.on_refusal = (struct refusal_listener){record_refusal, server->options.audit};

    struct metrics_options metrics = {
        .address = arguments_text(arguments, "metrics"),
        .is_insecure = network.is_insecure,
        .is_shared = network.group || server->http_options.address,
        .always_names_jobs = arguments_switch(arguments, "metrics-jobs"),
    };
    if (metrics.address && !(server->metrics = metrics_start(&metrics, error))) {
        return false;
    }

    if (!start_http(server, error) ||
        (server->pool_options.workers > 0 && !scratch_open(&server->scratch, error))) {
        return false;
    }

    network.private_endpoint = server->scratch.endpoint;
    server->options.transport = network_listen(&network, error);
    server->service = server->options.transport ? service_create(&server->options, error) : NULL;
    return server->service && start_workers(server, error);
}

static bool serve(struct server *server, struct error *error)
{
    /* A daemon must survive losing the reader of its log, or the log reaching its size limit. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int number = 0;
    while ((number = signals_take(server->signal_fd)) == 0) {
        service_step(server->service, server->signal_fd);
        metrics_publish(server->metrics, service_queue(server->service), server->options.transport);
        http_server_poll(server->http);
        if (server->pool && !worker_pool_poll(server->pool, error)) {
            return false;
        }
    }
    log_write(LOG_LEVEL_INFO, "stopping on signal %d", number);
    return true;
}

static int run(const struct arguments *arguments)
{
    struct server server = {.options = {.state = &server.state, .roots = &server.roots}};
    struct error error = {0};

    bool ok = read_options(&server, arguments, &error) && start(&server, arguments, &error) &&
              serve(&server, &error);
    int status = ok ? STATUS_DONE : command_fail(&error);

    worker_pool_destroy(server.pool);
    metrics_stop(server.metrics);
    bool is_quiet = service_destroy(server.service);
    if (is_quiet) {
        loop_calls_close(server.options.loop_calls);
        is_quiet = http_server_stop(server.http);
    }
    if (!is_quiet) {
        /* The jobs are committed, and whatever was cut short is redone after a restart. */
        _exit(status);
    }
    loop_calls_destroy(server.options.loop_calls);

    transport_close(server.options.transport);
    audit_close(server.options.audit);
    scratch_close(&server.scratch);
    served_models_free(&server.models);
    state_close(&server.state);
    team_flags_free(&server.team);
    model_roots_free(&server.roots);
    return status;
}

const struct command command_serve = {
    .name = "serve",
    .summary = "keep a durable queue of jobs, and serve them to workers",
    .description = "Clients submit jobs, and workers compute them; both connect to --listen. With "
                   "--http, OpenAI's clients can use it too. After "
                   "a crash, the same command resumes everything. SIGTERM commits and exits.",
    .example = "sheaf serve --state state --listen tcp://127.0.0.1:7070 --model-root /srv/models\n"
               "sheaf serve --state state --http 8000 --http-model small=./models/small\n"
               "sheaf serve --config serve.cfg",
    .groups = {&group, &listen_flags, &http_flags, &team_flags, &worker_flags, &model_root_flags,
               &plugin_dir_flags, &config_flags},
    .run = run,
};
