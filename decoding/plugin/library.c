#include "decoding/plugin/library.h"

#include <dlfcn.h>
#include <fenv.h>
#include <linux/memfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

struct library {
    int descriptor; /* of the copy in memory */
    char *path;     /* by which the loader knows the copy */
    void *handle;
    const struct sheaf_rule *rule;
    char *crash_note;
};

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};

/* A signal's handler has no other way to reach these. */
static struct sigaction earlier_actions[NSIG];
static _Thread_local const char *volatile crash_note; /* set while this thread runs a plug-in */

static void note_crash(int number)
{
    const char *note = crash_note;
    if (note) {
        ssize_t written = write(STDERR_FILENO, note, strlen(note));
        (void)written;
    }
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

static void watch_for_crashes(void)
{
    struct sigaction action = {.sa_handler = note_crash};
    for (size_t i = 0; i < ARRAY_LENGTH(crash_signals); i++) {
        sigaction(crash_signals[i], &action, &earlier_actions[crash_signals[i]]);
    }
}

static bool copy_to_memory(struct library *library, const struct buffer *bytes, struct error *error)
{
    /* The oldest glibc that a wheel runs on has no memfd_create. */
    library->descriptor = (int)syscall(SYS_memfd_create, "sheaf-plugin", MFD_CLOEXEC);
    library->path = memory_format("/proc/self/fd/%d", library->descriptor);
    return (library->descriptor >= 0 &&
            write(library->descriptor, bytes->data, bytes->size) == (ssize_t)bytes->size) ||
           error_set_errno(error, "copying it to memory");
}

static bool load(struct library *library, struct error *error)
{
    /* A library built with -ffast-math turns off subnormal numbers as it loads, which would change
     * the model's arithmetic. */
    fenv_t arithmetic;
    fegetenv(&arithmetic);
    crash_note = library->crash_note;
    library->handle = dlopen(library->path, RTLD_NOW | RTLD_LOCAL);
    crash_note = NULL;
    fesetenv(&arithmetic);

    library->rule = library->handle ? dlsym(library->handle, "sheaf_rule") : NULL;
    if (!library->rule) {
        return error_set(error, ERROR_BAD_INPUT, "it cannot be loaded: %s", dlerror());
    }
    if (!library->rule->apply) {
        return error_set(error, ERROR_BAD_INPUT, "its rule has no `apply`");
    }
    return (library->rule->state_bytes > 0) == (library->rule->accept != NULL) ||
           error_set(error, ERROR_BAD_INPUT, "its rule has only one of `state_bytes` and `accept`");
}

struct library *library_open(const char *name, const struct buffer *bytes, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_crashes);

    struct library *library = memory_allocate(1, sizeof *library);
    library->crash_note = memory_format("sheaf: the code of the plug-in %s crashed\n", name);
    if (!copy_to_memory(library, bytes, error) || !load(library, error)) {
        library_close(library);
        return NULL;
    }
    return library;
}

void library_close(struct library *library)
{
    if (!library) {
        return;
    }
    if (library->handle) {
        dlclose(library->handle);
    }

    /* Some libraries cannot be unloaded. If such a one gave up its descriptor, the loader would
     * take the next plug-in with that number for it. */
    bool stays_loaded = library->handle && dlopen(library->path, RTLD_NOW | RTLD_NOLOAD);
    if (library->descriptor >= 0 && !stays_loaded) {
        close(library->descriptor);
    }
    free(library->crash_note);
    free(library->path);
    free(library);
}

void library_apply(const struct library *library, const struct sheaf_step *step, float *scores)
{
    crash_note = library->crash_note;
    library->rule->apply(step, scores);
    crash_note = NULL;
}

void library_accept(const struct library *library, const struct sheaf_step *step,
                    const float *scores, int32_t token, void *state)
{
    crash_note = library->crash_note;
    library->rule->accept(step, scores, token, state);
    crash_note = NULL;
}
