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
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "transport/zeromq/zeromq.h"

enum {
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
static _Noreturn void become_worker(pid_t parent, const char *const *command,
                                    const char *const *environment, const cpu_set_t *cpus)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        _exit(EXIT_CANNOT_START);
    }

    if (cpus) {
        sched_setaffinity(0, sizeof *cpus, cpus);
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
    execve("/proc/self/exe", (char *const *)command, (char *const *)environment);
    _exit(EXIT_CANNOT_START);
}

static pid_t spawn(const char *const *command, const char *const *environment,
                   const cpu_set_t *cpus)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    pid_t parent = getpid();
    pid_t process = fork();
    if (process == 0) {
        become_worker(parent, command, environment, cpus);
    }

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return process;
}

/* `first` unless it is NULL, then `list`, then room for `spare` more and a NULL. To free(). */
static const char **extend_list(const char *first, const char *const *list, size_t spare,
                                size_t *count)
{
    size_t length = 0;
    while (list[length]) {
        length++;
    }

    const char **longer = memory_allocate(1 + length + spare + 1, sizeof *longer);
    longer[0] = first;
    *count = (first != NULL) + length;
    memcpy(longer + (first != NULL), list, length * sizeof *longer);
    return longer;
}

bool supervisor_start(struct supervisor *supervisor, size_t slot,
                      const struct worker_launch *launch, struct error *error)
{
    assert(slot < supervisor->slot_count && supervisor->children[slot].process == 0);

    peer_id peer = zeromq_random_id();
    char peer_text[24];
    snprintf(peer_text, sizeof peer_text, "%" PRIu64, peer);

    size_t count;
    const char **environment =
        extend_list(launch->variable, (const char *const *)environ, 0, &count);
    const char **command = extend_list("sheaf", launch->arguments, 2, &count);
    command[count] = "--id";
    command[count + 1] = peer_text;

    pid_t process = spawn(command, environment, launch->cpus);
    if (process < 0) {
        error_set_errno(error, "starting a worker");
    } else {
        supervisor->children[slot] = (struct child){.process = process, .peer = peer};
    }

    free(command);
    free(environment);
    return process > 0;
}

peer_id supervisor_peer(const struct supervisor *supervisor, size_t slot)
{
    return supervisor->children[slot].peer;
}

static void describe_exit(pid_t process, int status, struct worker_exit *out)
{
    char *name = host_process_name(process);

    if (WIFSIGNALED(status)) {
        out->crashed = WTERMSIG(status) != SIGTERM;
        snprintf(out->text, sizeof out->text, "worker %s was killed by signal %d (%s)", name,
                 WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        out->status = WEXITSTATUS(status);
        out->crashed = out->status != 0;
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

bool supervisor_kill(struct supervisor *supervisor, peer_id peer)
{
    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        const struct child *child = &supervisor->children[slot];
        if (child->process != 0 && child->peer == peer) {
            kill(child->process, SIGKILL);
            return true;
        }
    }
    return false;
}

void supervisor_signal_all(const struct supervisor *supervisor, int number)
{
    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        if (supervisor->children[slot].process != 0) {
            kill(supervisor->children[slot].process, number);
        }
    }
}

void supervisor_destroy(struct supervisor *supervisor)
{
    if (!supervisor) {
        return;
    }

    supervisor_signal_all(supervisor, SIGKILL);
    for (size_t slot = 0; slot < supervisor->slot_count; slot++) {
        pid_t process = supervisor->children[slot].process;
        while (process != 0 && waitpid(process, NULL, 0) < 0 && errno == EINTR) {
            /* A signal broke in. */
        }
    }
    free(supervisor->children);
    free(supervisor);
}
