#include "base/thread.h"

#include <errno.h>
#include <signal.h>

bool thread_start_without_signals(pthread_t *out, void *(*run)(void *context), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);

    /* A new thread inherits its creator's mask. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(out, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    errno = status;
    return status == 0;
}
