#include "cluster/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"

static const int caught[] = {SIGINT, SIGTERM, SIGUSR1, SIGPIPE, SIGHUP, SIGCHLD};

/* A handler is given no context, so this cannot be anything but global. */
static volatile sig_atomic_t pipe_input = -1;

static void on_signal(int number)
{
    int saved_errno = errno;
    unsigned char byte = (unsigned char)number;

    /* A full pipe is readable already. */
    ssize_t written = write(pipe_input, &byte, 1);
    (void)written;
    errno = saved_errno;
}

static void set_handler(void (*handler)(int))
{
    for (size_t i = 0; i < ARRAY_LENGTH(caught); i++) {
        struct sigaction action;
        sigaction(caught[i], NULL, &action);
        if (caught[i] == SIGHUP && action.sa_handler == SIG_IGN) {
            continue;
        }

        /* A request to stop must break into a write that a full pipe holds up. */
        action = (struct sigaction){.sa_handler = handler};
        action.sa_flags = caught[i] == SIGCHLD ? SA_RESTART | SA_NOCLDSTOP : 0;
        sigaction(caught[i], &action, NULL);
    }
}

int signals_catch(struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        error_set_errno(error, "creating a pipe");
        return -1;
    }

    pipe_input = ends[1];
    set_handler(on_signal);
    return ends[0];
}

int signals_take(int descriptor)
{
    int first = 0;
    for (unsigned char number; read(descriptor, &number, 1) == 1;) {
        if (first == 0 && number != SIGCHLD) {
            first = number;
        }
    }
    return first;
}

void signals_release(void)
{
    set_handler(SIG_DFL);
}
