#include "daemon/service/errands.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    CLOSING_POLL_MS = 50
};

bool errands_open(struct errands *errands, struct error *error)
{
    errands->count = 0;
    atomic_init(&errands->is_stopping, false);
    errands->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return errands->wake_fd >= 0 || error_set_errno(error, "creating an event descriptor");
}

bool errands_have(const struct errands *errands, struct hash subject)
{
    for (size_t i = 0; i < errands->count; i++) {
        if (hash_equal(errands->under_way[i]->subject, subject)) {
            return true;
        }
    }
    return false;
}

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->work(errand);
    atomic_store(&errand->is_done, true);
    eventfd_write(errand->wake_fd, 1);
    return NULL;
}

bool errands_start(struct errands *errands, struct errand *errand)
{
    if (errands->count == ERRANDS_AT_ONCE || errands_have(errands, errand->subject)) {
        return false;
    }
    errand->wake_fd = errands->wake_fd;
    atomic_init(&errand->is_done, false);

    bool has_started = thread_start_deaf(&errand->thread, run_errand, errand);
    if (has_started) {
        errands->under_way[errands->count++] = errand;
    }
    return has_started;
}

void errands_collect(struct errands *errands)
{
    eventfd_t ignored;
    eventfd_read(errands->wake_fd, &ignored);

    for (size_t i = errands->count; i > 0; i--) {
        struct errand *errand = errands->under_way[i - 1];
        if (atomic_load(&errand->is_done)) {
            errands->under_way[i - 1] = errands->under_way[--errands->count];
            pthread_join(errand->thread, NULL);
            errand->finish(errand);
        }
    }
}

bool errands_close(struct errands *errands, uint64_t patience_ms)
{
    atomic_store(&errands->is_stopping, true);
    uint64_t deadline_ms = clock_now_ms() + patience_ms;
    while (errands->count > 0) {
        if (clock_now_ms() >= deadline_ms) {
            return false;
        }
        struct pollfd wake = {.fd = errands->wake_fd, .events = POLLIN};
        poll(&wake, 1, CLOSING_POLL_MS);
        errands_collect(errands);
    }

    close(errands->wake_fd);
    return true;
}
