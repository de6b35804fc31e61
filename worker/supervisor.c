#include "worker/supervisor.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"

enum {
    MAX_ARGUMENTS = 32,
    EXIT_CANNOT_START = 127,
};

struct child {
    pid_t process; /* 0 in an empty slot */
    peer_id peer;
};

struct supervisor {
    struct child *children;
    size_t slot_count;
};

struct supervisor *supervisor_create(size_t slot_count)
{
    struct supervisor *supervisor = memory_allocate(1, sizeof *supervisor);
    supervisor->children = memory_allocate(slot_count, sizeof *supervisor->children);
    supervisor->slot_count = slot_count;
    return supervisor;
}

/* Runs between fork and exec, with all signals blocked. Only async-signal-safe calls may be made,
 * and no handler of the parent's may run. */
static _Noreturn void become_worker(pid_t parent, const char *const *command)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        _exit(EXIT_CANNOT_START);
    }

    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_DFL);
    }
    /* It is in the terminal's background, and must not be stopped for logging there. */
    signal(SIGTTOU, SIG_IGN);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    /* This path is the running program even after an upgrade has replaced its file. */
    execv("/proc/self/exe", (char *const *)command);
    _exit(EXIT_CANNOT_START);
}

static pid_t spawn(const char *const *command)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    pid_t parent = getpid();
    pid_t process = fork();
    if (process == 0) {
        become_worker(parent, command);
    }

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return process;
}

bool supervisor_start(struct supervisor *supervisor, size_t slot, const char *const *arguments,
                      struct error *error)
{
    assert(slot < supervisor->slot_count && supervisor->children[slot].process == 0);

    peer_id peer;
    if (getrandom(&peer, sizeof peer, 0) != sizeof peer) {
        return error_set_errno(error, "choosing a worker's id");
    }
    peer = (peer >> 1) | 1; /* positive, even as a signed number */

    char peer_text[24];
    snprintf(peer_text, sizeof peer_text, "%" PRIu64, peer);

    const char *command[MAX_ARGUMENTS + 4] = {"sheaf"};
    size_t count = 1;
    for (; *arguments; arguments++) {
        assert(count <= MAX_ARGUMENTS);
        command[count++] = *arguments;
    }
    command[count++] = "--id";
    command[count] = peer_text;

    pid_t process = spawn(command);
    if (process < 0) {
        return error_set_errno(error, "starting a worker");
    }

    supervisor->children[slot] = (struct child){.process = process, .peer = peer};
    return true;
}

static void describe_exit(pid_t process, int status, struct worker_exit *out)
{
    char *name = host_process_name(process);

    if (WIFSIGNALED(status)) {
        out->crashed = WTERMSIG(status) != SIGTERM;
        snprintf(out->text, sizeof out->text, "worker %s was killed by signal %d (%s)", name,
                 WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        out->crashed = WEXITSTATUS(status) != 0;
        snprintf(out->text, sizeof out->text, "worker %s exited with status %d", name,
                 WEXITSTATUS(status));
    }
    free(name);
}

bool supervisor_reap(struct supervisor *supervisor, struct worker_exit *out)
{
    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        struct child *child = &supervisor->children[slot];
        int status;
        if (child->process == 0 || waitpid(child->process, &status, WNOHANG) <= 0) {
            continue;
        }

        *out = (struct worker_exit){.slot = slot, .peer = child->peer};
        describe_exit(child->process, status, out);
        *child = (struct child){0};
        return true;
    }
    return false;
}

void supervisor_kill(struct supervisor *supervisor, peer_id peer)
{
    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        const struct child *child = &supervisor->children[slot];
        if (child->process != 0 && child->peer == peer) {
            kill(child->process, SIGKILL);
        }
    }
}

static void signal_all(const struct supervisor *supervisor, int number)
{
    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        if (supervisor->children[slot].process != 0) {
            kill(supervisor->children[slot].process, number);
        }
    }
}

static void await_end(pid_t process, uint64_t deadline_ms)
{
    while (clock_now_ms() < deadline_ms) {
        if (waitpid(process, NULL, WNOHANG) != 0) {
            return;
        }
        clock_sleep_ms(1);
    }

    kill(process, SIGKILL);
    while (waitpid(process, NULL, 0) < 0 && errno == EINTR) {
        /* A signal broke in. */
    }
}

void supervisor_destroy(struct supervisor *supervisor, uint64_t grace_ms)
{
    if (!supervisor) {
        return;
    }

    uint64_t deadline_ms = clock_now_ms() + grace_ms;
    signal_all(supervisor, grace_ms > 0 ? SIGTERM : SIGKILL);

    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        if (supervisor->children[slot].process != 0) {
            await_end(supervisor->children[slot].process, deadline_ms);
        }
    }
    free(supervisor->children);
    free(supervisor);
}
