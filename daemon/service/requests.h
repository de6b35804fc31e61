/* Answering clients. Nothing in a request is trusted, and nothing is remembered of one: each is
 * safe to repeat, and one that must wait its turn is answered as pending, to be sent again. */
#pragma once

#include "daemon/service/audit.h"
#include "daemon/service/queue.h"
#include "job/models/model_roots.h"
#include "service.pb-c.h"
#include "transport/transport.h"

/* All is borrowed, and must outlive the queue's background tasks. */
struct request_context {
    struct queue *queue;
    struct transport *transport;
    const struct model_roots *roots;
    const struct team *team;
    struct audit *audit; /* may be NULL */
    struct direct_requests *direct;
};

/* Answers now, or when a background task has finished. */
void requests_handle(const struct request_context *context, const struct caller *caller,
                     peer_id client, const Sheaf__Request *request);

struct reply_listener {
    void (*take)(void *context, const Sheaf__Reply *reply); /* once, on the loop's thread */
    void *context;
};

/* The same for a request from within this process. */
void requests_handle_local(const struct request_context *context, const struct caller *caller,
                           struct reply_listener listener, const Sheaf__Request *request);
