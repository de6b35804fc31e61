#include "daemon/service/local_requests.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/service/requests.h"
#include "proto/framing.h"

enum {
    REPEAT_MS = 50
};

struct local_request {
    struct loop_call call;
    const struct caller *caller;
    const Sheaf__Request *request;
    Sheaf__Reply *reply;
};

static void take_reply(void *context, const Sheaf__Reply *reply)
{
    struct local_request *local = context;
    local->reply = reply->is_pending ? NULL : framing_copy(&reply->base);
    loop_call_finish(&local->call);
}

static void start(struct loop_call *call, const struct request_context *context)
{
    struct local_request *local = (struct local_request *)call;
    requests_handle_local(context, local->caller, (struct reply_listener){take_reply, local},
                          local->request);
}

Sheaf__Reply *local_request_ask(struct loop_calls *loop, const struct caller *caller,
                                const Sheaf__Request *request, struct error *error)
{
    struct local_request local = {.call.start = start, .caller = caller, .request = request};
    while (loop_calls_make(loop, &local.call, error) && !local.reply) {
        clock_sleep_ms(REPEAT_MS);
    }
    if (!local.reply || !local.reply->error) {
        return local.reply;
    }

    const Sheaf__Error *cause = local.reply->error;
    bool is_system = strcmp(cause->code, error_code_name(ERROR_SYSTEM)) == 0;
    error_set(error, is_system ? ERROR_SYSTEM : ERROR_BAD_INPUT, "%s", cause->message);
    sheaf__reply__free_unpacked(local.reply, NULL);
    return NULL;
}
