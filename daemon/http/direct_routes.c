/* The endpoints that generate: a request waits, on its connection's thread, for its results. */
#include "base/clock.h"
#include "daemon/direct/direct_requests.h"
#include "daemon/http/requested_model.h"
#include "daemon/http/route.h"
#include "daemon/service/requests.h"
#include "job/row.h"

enum {
    PATIENCE_MINUTES = 60, /* for a client that neither waits nor hangs up, as behind a dead link */
    MINUTE_MS = 60 * 1000,
    RETRY_SECONDS = 1,
};

struct direct_call {
    struct loop_call call;
    struct http_exchange *exchange;
    const struct served_model *model;
    struct direct_request *request;
    uint64_t deadline_ms;
};

/* On the loop's thread */

static bool is_abandoned(void *context)
{
    const struct direct_call *self = context;
    return clock_now_ms() >= self->deadline_ms || http_client_has_left(self->exchange);
}

static void finish_call(void *context)
{
    struct direct_call *self = context;
    loop_call_finish(&self->call);
}

static void start_call(struct loop_call *call, const struct request_context *context)
{
    struct direct_call *self = (struct direct_call *)call;
    self->request->listener = (struct direct_listener){is_abandoned, finish_call, self};
    direct_requests_add(context->direct, self->model->header, self->request,
                        self->exchange->caller.name);
}

/* On the connection's thread */

static void answer_ending(struct http_exchange *exchange, const struct direct_request *request,
                          const struct direct_job *job)
{
    struct buffer body = {0};
    const char *cause = request->cause.message;

    switch (request->state) {
    case DIRECT_COMPUTED: {
        int status = direct_request_answer(request, job, &body);
        http_answer(exchange, (unsigned)status, HTTP_JSON, body.data, body.size);
        break;
    }
    case DIRECT_REFUSED:
        http_fail(exchange, &request->cause);
        break;
    case DIRECT_OVERLOADED:
        http_refuse_for_now(exchange, RETRY_SECONDS, "%s", cause);
        break;
    case DIRECT_UNAVAILABLE:
        http_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "no_worker", "%s", cause);
        break;
    case DIRECT_PENDING:
    case DIRECT_CANCELLED:
        http_refuse(exchange, MHD_HTTP_GATEWAY_TIMEOUT, "timeout",
                    "the request was stopped: its connection was closed, or it took over %d "
                    "minutes; a batch has no such limit",
                    PATIENCE_MINUTES);
        break;
    }
    buffer_free(&body);
}

static void answer_for(struct http_exchange *exchange, const struct served_model *model)
{
    struct job_spec *spec = served_model_spec(model);
    struct direct_job job = {model->name, spec, model->header, model->plan};
    uint64_t cache_scope = caller_own_hash(&exchange->caller, (struct hash){0}).low;

    struct error error;
    struct direct_call call = {
        .call.start = start_call,
        .exchange = exchange,
        .model = model,
        .request = direct_request_read(&job, exchange->path, &exchange->body, cache_scope, &error),
        .deadline_ms = clock_now_ms() + (uint64_t)PATIENCE_MINUTES * MINUTE_MS,
    };
    http_release_body(exchange);

    /* All the rows of a request have the same settings. */
    if (call.request && served_models_check_row(call.request->rows[0], &error) &&
        served_models_check_unmarked(call.request->rows[0], &error) &&
        loop_calls_make(exchange->site->loop, &call.call, &error)) {
        answer_ending(exchange, call.request, &job);
    } else {
        http_fail(exchange, &error);
    }

    direct_request_free(call.request);
    job_spec_free(spec);
}

static void answer(struct http_exchange *exchange)
{
    json_t *body = http_body_object(exchange, JSON_ALLOW_NUL);
    const struct served_model *model = body ? requested_model_of_body(exchange, body) : NULL;
    json_decref(body);

    if (model) {
        answer_for(exchange, model);
    }
}

const struct http_route route_completions = {
    "POST", "/v1/completions", .body_limit_bytes = PROMPT_ROW_LIMIT_BYTES, .answer = answer};
const struct http_route route_chat_completions = {
    "POST", "/v1/chat/completions", .body_limit_bytes = PROMPT_ROW_LIMIT_BYTES, .answer = answer};
const struct http_route route_responses = {
    "POST", "/v1/responses", .body_limit_bytes = PROMPT_ROW_LIMIT_BYTES, .answer = answer};
