#include "daemon/http/reception.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/size_text.h"
#include "daemon/http/bearer_tokens.h"
#include "daemon/http/routes.h"

#define BEARER "Bearer "

enum {
    /* libmicrohttpd cannot answer in the middle of a body. Past this much more, it hangs up. */
    MOST_DISCARDED_BYTES = 64 << 20,

    STRANGER_MS = 10 * 1000,
};

struct visit {
    struct http_exchange exchange;
    const struct http_route *route;
    struct http_load load; /* that the limiter has taken */
    bool has_stream;
    size_t discarded_bytes;
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static const char *header_of(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

/* Strangers must not be able to push other lines out of the audit log. */
static bool is_time_to_record(struct reception *reception)
{
    uint64_t now_ms = clock_now_ms();
    uint64_t due_ms = atomic_load(&reception->record_stranger_ms);
    return now_ms >= due_ms && atomic_compare_exchange_strong(&reception->record_stranger_ms,
                                                              &due_ms, now_ms + STRANGER_MS);
}

static bool identify(struct reception *reception, struct http_exchange *exchange)
{
    const char *header = header_of(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    bool has_token = header && strncasecmp(header, BEARER, strlen(BEARER)) == 0;

    const struct http_site *site = exchange->site;
    struct caller holder;
    if (has_token &&
        bearer_tokens_identify(site->state->folder, header + strlen(BEARER), &holder)) {
        exchange->caller = caller_of_token(site->team, holder.name, holder.is_admin);
        return true;
    }

    const char *cause = has_token ? "the token is unknown or revoked"
                                  : "the request needs the header \"Authorization: Bearer TOKEN\"";
    if (has_token && is_time_to_record(reception)) {
        struct caller stranger = {.via = "token"};
        audit_record(site->audit,
                     &(struct audit_event){&stranger, "connect", NULL, AUDIT_DENIED, cause});
    }

    http_refuse(exchange, MHD_HTTP_UNAUTHORIZED, "invalid_api_key", "%s; `sheaf token` makes one",
                cause);
    http_add_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return false;
}

static bool check_body_size(struct visit *visit, uint64_t size_bytes)
{
    const struct http_route *route = visit->route;
    return route->stream || size_bytes <= route->body_limit_bytes ||
           http_refuse(&visit->exchange, MHD_HTTP_CONTENT_TOO_LARGE, "request_too_large",
                       "the body of this request may have at most %s",
                       size_text_format(route->body_limit_bytes).text);
}

static bool take_load(struct visit *visit, bool is_chunked)
{
    struct http_exchange *exchange = &visit->exchange;
    struct http_load load = {.requests = 1, .uploads = visit->route->stream != NULL};
    if (!visit->route->stream) {
        load.body_bytes = is_chunked ? visit->route->body_limit_bytes : exchange->declared_bytes;
    }

    struct error why;
    unsigned wait_seconds =
        limiter_enter(exchange->site->limiter, exchange->caller.name, load, clock_now_ms(), &why);
    if (wait_seconds > 0) {
        return http_refuse_for_now(exchange, wait_seconds, "%s", why.message);
    }
    visit->load = load;
    return true;
}

static bool admit(struct reception *reception, struct visit *visit, const char *method)
{
    struct http_exchange *exchange = &visit->exchange;
    const char *length = header_of(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    bool is_chunked = header_of(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;
    exchange->declared_bytes = length && !is_chunked ? strtoull(length, NULL, 10) : 0;

    visit->route = http_route_find(method, exchange->path, &exchange->name);
    if (visit->route && visit->route->is_public) {
        return check_body_size(visit, exchange->declared_bytes);
    }
    if (!identify(reception, exchange)) {
        return false;
    }

    newcomers_remove(&reception->newcomers, socket_of(exchange->connection));
    if (!visit->route) {
        return http_refuse(exchange, MHD_HTTP_NOT_FOUND, "unknown_url",
                           "the server does not answer %.20s %.200s", method, exchange->path);
    }
    return check_body_size(visit, exchange->declared_bytes) && take_load(visit, is_chunked);
}

static void begin(struct reception *reception, struct visit *visit, const char *method)
{
    if (admit(reception, visit, method) && visit->route->stream) {
        visit->has_stream = true;
        visit->route->stream->begin(&visit->exchange);
    }
}

static void take(struct visit *visit, const char *bytes, size_t size)
{
    struct http_exchange *exchange = &visit->exchange;
    if (exchange->status != 0) {
        visit->discarded_bytes += size;
    } else if (visit->has_stream) {
        visit->route->stream->take(exchange, bytes, size);
    } else if (check_body_size(visit, exchange->body.size + size)) {
        buffer_append(&exchange->body, bytes, size);
    }
}

/* The time that a route takes is not the client's idleness. */
static void answer(struct visit *visit)
{
    struct http_exchange *exchange = &visit->exchange;
    struct MHD_Connection *connection = exchange->connection;
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);

    if (exchange->body.size > 0) {
        limiter_begin_parsing(exchange->site->limiter, exchange->caller.name, exchange->body.size);
    }
    visit->route->answer(exchange);
    http_release_body(exchange);

    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)HTTP_IDLE_SECONDS);
}

static enum MHD_Result send_answer(const struct http_exchange *exchange)
{
    return MHD_queue_response(exchange->connection, exchange->status, exchange->response);
}

/* It is called once for the headers, once for each piece of the body, and once at the end. */
enum MHD_Result reception_handle(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *bytes,
                                 size_t *size, void **state)
{
    (void)version;
    struct reception *reception = context;
    struct visit *visit = *state;

    if (!visit) {
        *state = visit = memory_allocate(1, sizeof *visit);
        visit->exchange =
            (struct http_exchange){.site = reception->site, .connection = connection, .path = path};
        begin(reception, visit, method);
        return visit->exchange.status == 0 ? MHD_YES : send_answer(&visit->exchange);
    }

    if (*size > 0) {
        take(visit, bytes, *size);
        *size = 0;
        return visit->discarded_bytes <= MOST_DISCARDED_BYTES ? MHD_YES : MHD_NO;
    }

    if (visit->exchange.status == 0) {
        answer(visit);
    }
    return send_answer(&visit->exchange);
}

void reception_end_request(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode cause)
{
    (void)context;
    (void)connection;
    (void)cause;
    struct visit *visit = *state;
    if (!visit) {
        return;
    }

    struct http_exchange *exchange = &visit->exchange;
    if (visit->has_stream) {
        visit->route->stream->release(exchange);
    }
    if (visit->load.requests > 0) {
        limiter_leave(exchange->site->limiter, exchange->caller.name, visit->load);
    }
    if (exchange->response) {
        MHD_destroy_response(exchange->response);
    }
    buffer_free(&exchange->body);
    free(exchange->name);
    free(visit);
    *state = NULL;
}

void reception_note_connection(void *context, struct MHD_Connection *connection, void **state,
                               enum MHD_ConnectionNotificationCode change)
{
    (void)state;
    struct reception *reception = context;
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        newcomers_add(&reception->newcomers, socket_of(connection),
                      clock_now_ms() + (uint64_t)HTTP_ANONYMOUS_SECONDS * 1000);
    } else {
        newcomers_remove(&reception->newcomers, socket_of(connection));
    }
}
