#include "daemon/service/background_tasks.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    CLOSING_POLL_MS = 50
};

bool background_tasks_open(struct background_tasks *background_tasks, struct error *error)
{
    background_tasks->count = 0;
    atomic_init(&background_tasks->is_stopping, false);
    background_tasks->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return background_tasks->wake_fd >= 0 || error_set_errno(error, "creating an event descriptor");
}

bool background_tasks_have(const struct background_tasks *background_tasks, struct hash subject)
{
    for (size_t i = 0; i < background_tasks->count; i++) {
        if (hash_equal(background_tasks->under_way[i]->subject, subject)) {
            return true;
        }
    }
    return false;
}

static void *run_background_task(void *argument)
{
    struct background_task *background_task = argument;
    background_task->work(background_task);
    atomic_store(&background_task->is_done, true);
    eventfd_write(background_task->wake_fd, 1);
    return NULL;
}

bool background_tasks_start(struct background_tasks *background_tasks,
                            struct background_task *background_task)
{
    if (background_tasks->count == BACKGROUND_TASKS_AT_ONCE ||
        background_tasks_have(background_tasks, background_task->subject)) {
        return false;
    }
    background_task->wake_fd = background_tasks->wake_fd;
    atomic_init(&background_task->is_done, false);

    bool has_started = thread_start_without_signals(&background_task->thread, run_background_task,
                                                    background_task);
    if (has_started) {
        background_tasks->under_way[background_tasks->count++] = background_task;
    }
    return has_started;
}

void background_tasks_collect(struct background_tasks *background_tasks)
{
    eventfd_t ignored;
    eventfd_read(background_tasks->wake_fd, &ignored);

    for (size_t i = background_tasks->count; i > 0; i--) {
        struct background_task *background_task = background_tasks->under_way[i - 1];
        if (atomic_load(&background_task->is_done)) {
            background_tasks->under_way[i - 1] =
                background_tasks->under_way[--background_tasks->count];
            pthread_join(background_task->thread, NULL);
            background_task->finish(background_task);
        }
    }
}

bool background_tasks_close(struct background_tasks *background_tasks, uint64_t patience_ms)
{
    atomic_store(&background_tasks->is_stopping, true);
    uint64_t deadline_ms = clock_now_ms() + patience_ms;
    while (background_tasks->count > 0) {
        if (clock_now_ms() >= deadline_ms) {
            return false;
        }
        struct pollfd wake = {.fd = background_tasks->wake_fd, .events = POLLIN};
        poll(&wake, 1, CLOSING_POLL_MS);
        background_tasks_collect(background_tasks);
    }

    close(background_tasks->wake_fd);
    return true;
}
