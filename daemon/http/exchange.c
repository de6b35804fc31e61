#include "daemon/http/exchange.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"

/* The page needs its own script and style, and nothing else may do anything in a browser. */
#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "                \
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                 \
    "require-trusted-types-for 'script'"

const char *http_query(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

json_t *http_body_object(struct http_exchange *exchange, size_t flags)
{
    struct error error;
    json_t *object = json_parse_object(buffer_string(&exchange->body), exchange->body.size,
                                       flags | JSON_REJECT_DUPLICATES, &error);
    if (!object) {
        error_prefix(&error, "body");
        http_fail(exchange, &error);
    }
    return object;
}

void http_release_body(struct http_exchange *exchange)
{
    if (exchange->body.size > 0) {
        limiter_end_parsing(exchange->site->limiter, exchange->caller.name, exchange->body.size);
    }
    buffer_free(&exchange->body);
    exchange->body = (struct buffer){0};
}

bool http_client_has_left(const struct http_exchange *exchange)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct pollfd socket = {.fd = info->connect_fd, .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

void http_add_header(struct http_exchange *exchange, const char *name, const char *value)
{
    if (exchange->response) {
        MHD_add_response_header(exchange->response, name, value);
    }
}

/* Without a response, for lack of memory, the connection is closed. */
static void keep_answer(struct http_exchange *exchange, unsigned status, const char *type,
                        struct MHD_Response *response)
{
    exchange->status = status;
    exchange->response = response;
    http_add_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    http_add_header(exchange, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    http_add_header(exchange, "Content-Security-Policy", CONTENT_POLICY);
    http_add_header(exchange, "X-Content-Type-Options", "nosniff");
    http_add_header(exchange, "Referrer-Policy", "no-referrer");
}

void http_answer(struct http_exchange *exchange, unsigned status, const char *type,
                 const void *bytes, size_t size)
{
    if (exchange->status == 0) {
        keep_answer(exchange, status, type,
                    MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
    }
}

void http_answer_json(struct http_exchange *exchange, json_t *value)
{
    struct buffer text = {0};
    json_append(&text, value);
    http_answer(exchange, MHD_HTTP_OK, HTTP_JSON, text.data, text.size);
    buffer_free(&text);
    json_decref(value);
}

void http_answer_file(struct http_exchange *exchange, int descriptor, uint64_t size_bytes)
{
    struct MHD_Response *response = MHD_create_response_from_fd64(size_bytes, descriptor);
    if (!response) {
        close(descriptor);
    }
    keep_answer(exchange, MHD_HTTP_OK, "application/octet-stream", response);
}

static const char *error_type(unsigned status)
{
    if (status == MHD_HTTP_TOO_MANY_REQUESTS) {
        return "rate_limit_error";
    }
    return status >= MHD_HTTP_INTERNAL_SERVER_ERROR ? "server_error" : "invalid_request_error";
}

static void answer_error(struct http_exchange *exchange, unsigned status, const char *code,
                         const char *format, va_list arguments)
    __attribute__((format(printf, 4, 0)));

static void answer_error(struct http_exchange *exchange, unsigned status, const char *code,
                         const char *format, va_list arguments)
{
    char message[ERROR_MESSAGE_BYTES];
    vsnprintf(message, sizeof message, format, arguments);

    struct buffer body = {0};
    buffer_append_string(&body, "{\"error\":{\"message\":");
    json_append_string(&body, message, strlen(message));
    buffer_append_format(&body, ",\"type\":\"%s\",\"param\":null,\"code\":\"%s\"}}",
                         error_type(status), code);
    http_answer(exchange, status, HTTP_JSON, body.data, body.size);
    buffer_free(&body);
}

bool http_refuse(struct http_exchange *exchange, unsigned status, const char *code,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    answer_error(exchange, status, code, format, arguments);
    va_end(arguments);
    return false;
}

bool http_refuse_for_now(struct http_exchange *exchange, unsigned wait_seconds, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    answer_error(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "rate_limit_exceeded", format, arguments);
    va_end(arguments);

    char seconds[sizeof "4294967295"];
    snprintf(seconds, sizeof seconds, "%u", wait_seconds);
    http_add_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    return false;
}

bool http_fail(struct http_exchange *exchange, const struct error *error)
{
    const char *code = error_code_name(error->code);
    if (error->code != ERROR_SYSTEM && error->code != ERROR_DAMAGED) {
        return http_refuse(exchange, MHD_HTTP_BAD_REQUEST, code, "%s", error->message);
    }

    log_write(LOG_LEVEL_WARNING, "a request of %s failed: %s", exchange->caller.name,
              error->message);
    return http_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, code,
                       "the daemon cannot do this now; its log has the cause");
}
