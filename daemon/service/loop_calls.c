#include "daemon/service/loop_calls.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

struct loop_calls {
    int wake_fd;

    pthread_mutex_t lock; /* over the rest, and the flags and links of the calls */
    struct loop_call *unfinished;
    bool is_closed;
};

struct loop_calls *loop_calls_create(struct error *error)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        error_set_errno(error, "creating an event descriptor");
        return NULL;
    }

    struct loop_calls *calls = memory_allocate(1, sizeof *calls);
    calls->wake_fd = wake_fd;
    pthread_mutex_init(&calls->lock, NULL);
    return calls;
}

void loop_calls_destroy(struct loop_calls *calls)
{
    if (calls) {
        pthread_mutex_destroy(&calls->lock);
        close(calls->wake_fd);
        free(calls);
    }
}

/* The link that points to the call; for NULL, the one at the end. */
static struct loop_call **link_to(struct loop_calls *calls, const struct loop_call *call)
{
    struct loop_call **link = &calls->unfinished;
    while (*link != call) {
        link = &(*link)->next;
    }
    return link;
}

bool loop_calls_make(struct loop_calls *calls, struct loop_call *call, struct error *error)
{
    *call = (struct loop_call){.start = call->start, .calls = calls};
    pthread_cond_init(&call->ended, NULL);

    pthread_mutex_lock(&calls->lock);
    if (!calls->is_closed) {
        *link_to(calls, NULL) = call;
        eventfd_write(calls->wake_fd, 1);
    }
    while (!call->is_finished && !calls->is_closed) {
        pthread_cond_wait(&call->ended, &calls->lock);
    }
    pthread_mutex_unlock(&calls->lock);

    pthread_cond_destroy(&call->ended);
    return call->is_finished || error_set(error, ERROR_SYSTEM, "the daemon is stopping");
}

int loop_calls_wake_fd(const struct loop_calls *calls)
{
    return calls->wake_fd;
}

static struct loop_call *take_next(struct loop_calls *calls)
{
    pthread_mutex_lock(&calls->lock);
    struct loop_call *call = calls->unfinished;
    while (call && call->has_started) {
        call = call->next;
    }
    if (call) {
        call->has_started = true;
    }
    pthread_mutex_unlock(&calls->lock);
    return call;
}

void loop_calls_start(struct loop_calls *calls, const struct request_context *context)
{
    /* Calls that come meanwhile wait for the next turn, so that workers are heard in between. */
    eventfd_t count = 0;
    eventfd_read(calls->wake_fd, &count);
    for (struct loop_call *call; count > 0 && (call = take_next(calls)); count--) {
        call->start(call, context);
    }
}

void loop_call_finish(struct loop_call *call)
{
    struct loop_calls *calls = call->calls;
    pthread_mutex_lock(&calls->lock);
    *link_to(calls, call) = call->next;
    call->is_finished = true;
    pthread_cond_signal(&call->ended);
    pthread_mutex_unlock(&calls->lock);
}

void loop_calls_close(struct loop_calls *calls)
{
    if (!calls) {
        return;
    }

    pthread_mutex_lock(&calls->lock);
    calls->is_closed = true;
    for (struct loop_call *call = calls->unfinished; call; call = call->next) {
        pthread_cond_signal(&call->ended);
    }
    calls->unfinished = NULL;
    pthread_mutex_unlock(&calls->lock);
}
