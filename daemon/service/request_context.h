/* What answering a request needs, and where a reply goes within this process. */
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
    struct audit *audit;       /* may be NULL */
    const char *plugin_folder; /* may be NULL */
    struct direct_requests *direct;
};

struct reply_listener {
    void (*take)(void *context, const Sheaf__Reply *reply); /* once, on the loop's thread */
    void *context;
};
