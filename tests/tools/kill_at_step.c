/* A library for LD_PRELOAD. The process is killed just before its Nth change to a name that
 * contains "sheaf.", where N is $KILL_AT_STEP. With $NO_LINKS, the file system has no hard links.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void step(const char *path, const char *other)
{
    static long steps;
    const char *last = getenv("KILL_AT_STEP");
    bool counts = strstr(path, "/sheaf.") || strstr(other, "/sheaf.");
    if (last && counts && ++steps == strtol(last, NULL, 10)) {
        raise(SIGKILL);
    }
}

int rename(const char *old, const char *new)
{
    step(old, new);
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int link(const char *from, const char *to)
{
    if (getenv("NO_LINKS")) {
        errno = EPERM;
        return -1;
    }
    step(from, to);
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int remove(const char *filename)
{
    step(filename, "");
    return unlinkat(AT_FDCWD, filename, 0) == 0 ? 0 : unlinkat(AT_FDCWD, filename, AT_REMOVEDIR);
}
