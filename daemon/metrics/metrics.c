#include "daemon/metrics/metrics.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/http/listener.h"
#include "daemon/metrics/exposition.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum {
    SNAPSHOT_MS = 250,
    DEFAULT_STUCK_MS = 10 * 1000,
    MOST_CONNECTIONS = 64,
    IDLE_CONNECTION_SECONDS = 10,
};

struct metrics {
    struct MHD_Daemon *server;
    uint16_t port;
    uint64_t stuck_ms;
    bool is_shared;
    bool always_names_jobs;

    pthread_mutex_t lock; /* over the rest, which only the loop writes */
    struct buffer snapshot;
    uint64_t published_ms;
};

/* Takes the body. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               char *body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);
    free(body);
    if (!response) {
        return MHD_NO;
    }

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result respond_with_metrics(struct metrics *self, struct MHD_Connection *connection)
{
    pthread_mutex_lock(&self->lock);
    char *body = memory_copy_string(buffer_string(&self->snapshot));
    pthread_mutex_unlock(&self->lock);
    return respond(connection, MHD_HTTP_OK, PROMETHEUS_TEXT, body);
}

static enum MHD_Result respond_with_health(struct metrics *self, struct MHD_Connection *connection)
{
    pthread_mutex_lock(&self->lock);
    uint64_t age_ms = clock_now_ms() - self->published_ms;
    bool has_started = self->snapshot.size > 0;
    pthread_mutex_unlock(&self->lock);

    if (has_started && age_ms <= self->stuck_ms) {
        return respond(connection, MHD_HTTP_OK, PLAIN_TEXT, memory_copy_string("ok\n"));
    }
    return respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT,
                   memory_format("%s for %.1f s\n", has_started ? "stuck" : "starting",
                                 (double)age_ms / 1000));
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **request)
{
    (void)version;
    (void)upload;
    (void)request;
    *upload_bytes = 0;

    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
                       memory_copy_string("use GET\n"));
    }
    if (strcmp(path, "/metrics") == 0) {
        return respond_with_metrics(context, connection);
    }
    if (strcmp(path, "/healthz") == 0) {
        return respond_with_health(context, connection);
    }
    return respond(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
                   memory_copy_string("there are only /metrics and /healthz\n"));
}

static bool read_address(const struct metrics_options *options, struct endpoint *out,
                         struct error *error)
{
    if (!http_listener_parse("--metrics", options->address, out, error)) {
        return false;
    }
    if (!out->is_local && !options->is_insecure) {
        return error_set(error, ERROR_BAD_INPUT,
                         "refusing to serve metrics on %s, as it is not a loopback address and "
                         "HTTP has no keys: give --insecure to let that network read them",
                         options->address);
    }
    return true;
}

static bool start_server(struct metrics *self, struct endpoint *endpoint, struct error *error)
{
    const struct MHD_OptionItem items[] = {
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_CONNECTION_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    struct http_listener_options options = {.items = items, .handle = handle, .context = self};
    self->server = http_listener_start(&options, endpoint, error);
    return self->server != NULL;
}

struct metrics *metrics_start(const struct metrics_options *options, struct error *error)
{
    struct endpoint endpoint;
    if (!read_address(options, &endpoint, error)) {
        return NULL;
    }

    struct metrics *self = memory_allocate(1, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    self->stuck_ms = options->stuck_ms > 0 ? options->stuck_ms : DEFAULT_STUCK_MS;
    self->is_shared = options->is_shared;
    self->always_names_jobs = options->always_names_jobs;
    self->published_ms = clock_now_ms();

    if (!start_server(self, &endpoint, error)) {
        error_prefix(error, "cannot serve metrics on %s", options->address);
        metrics_stop(self);
        return NULL;
    }

    self->port = endpoint.port;
    log_write(LOG_LEVEL_INFO, "metrics on http%s/metrics", strchr(endpoint.text, ':'));
    return self;
}

uint16_t metrics_port(const struct metrics *metrics)
{
    return metrics->port;
}

void metrics_publish(struct metrics *metrics, const struct queue *queue,
                     struct transport *transport)
{
    uint64_t now_ms = clock_now_ms();
    if (!metrics || (metrics->snapshot.size > 0 && now_ms - metrics->published_ms < SNAPSHOT_MS)) {
        return;
    }

    struct transport_counters counters = transport_counters(transport);
    struct buffer fresh = {0};
    bool is_shared = metrics->is_shared || counters.client_keys > 1;
    exposition_append(&fresh, queue, metrics->always_names_jobs || !is_shared, &counters);

    pthread_mutex_lock(&metrics->lock);
    buffer_free(&metrics->snapshot);
    metrics->snapshot = fresh;
    metrics->published_ms = now_ms;
    pthread_mutex_unlock(&metrics->lock);
}

void metrics_stop(struct metrics *metrics)
{
    if (!metrics) {
        return;
    }

    if (metrics->server) {
        MHD_stop_daemon(metrics->server);
    }
    buffer_free(&metrics->snapshot);
    pthread_mutex_destroy(&metrics->lock);
    free(metrics);
}
