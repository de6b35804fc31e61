#include "daemon/service/background_tasks.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    CLOSING_POLL_MS = 50
};

bool background_tasks_open(struct background_tasks *tasks, struct error *error)
{
    tasks->count = 0;
    atomic_init(&tasks->is_stopping, false);
    tasks->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return tasks->wake_fd >= 0 || error_set_errno(error, "creating an event descriptor");
}

bool background_tasks_have(const struct background_tasks *tasks, struct hash subject)
{
    for (size_t i = 0; i < tasks->count; i++) {
        if (hash_equal(tasks->running[i]->subject, subject)) {
            return true;
        }
    }
    return false;
}

static void *run_task(void *argument)
{
    struct background_task *task = argument;
    task->work(task);
    atomic_store(&task->is_done, true);
    eventfd_write(task->wake_fd, 1);
    return NULL;
}

bool background_tasks_start(struct background_tasks *tasks, struct background_task *task)
{
    if (tasks->count == BACKGROUND_TASKS_AT_ONCE || background_tasks_have(tasks, task->subject)) {
        return false;
    }
    task->wake_fd = tasks->wake_fd;
    atomic_init(&task->is_done, false);

    bool has_started = thread_start_without_signals(&task->thread, run_task, task);
    if (has_started) {
        tasks->running[tasks->count++] = task;
    }
    return has_started;
}

void background_tasks_collect(struct background_tasks *tasks)
{
    eventfd_t ignored;
    eventfd_read(tasks->wake_fd, &ignored);

    for (size_t i = tasks->count; i > 0; i--) {
        struct background_task *task = tasks->running[i - 1];
        if (atomic_load(&task->is_done)) {
            tasks->running[i - 1] = tasks->running[--tasks->count];
            pthread_join(task->thread, NULL);
            task->finish(task);
        }
    }
}

bool background_tasks_close(struct background_tasks *tasks, uint64_t patience_ms)
{
    atomic_store(&tasks->is_stopping, true);
    uint64_t deadline_ms = clock_now_ms() + patience_ms;
    while (tasks->count > 0) {
        if (clock_now_ms() >= deadline_ms) {
            return false;
        }
        struct pollfd wake = {.fd = tasks->wake_fd, .events = POLLIN};
        poll(&wake, 1, CLOSING_POLL_MS);
        background_tasks_collect(tasks);
    }

    close(tasks->wake_fd);
    return true;
}
