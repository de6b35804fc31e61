#include "transport/zeromq/file_limit.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bounds.h"

enum {
    MOST_OPEN_FILES = 1 << 16,
    /* Kept from connections, so that jobs go on: so many files, or this part of a low limit. */
    RESERVED_FILES = 256,
    RESERVED_PART = 4,
};

void file_limit_raise(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < MOST_OPEN_FILES) {
        limit.rlim_cur = size_min(limit.rlim_max, MOST_OPEN_FILES);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* A new descriptor has the lowest free number, so all below it are in use. */
static bool is_reserved(int descriptor)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)descriptor >=
               limit.rlim_cur - size_min(limit.rlim_cur / RESERVED_PART, RESERVED_FILES);
}

static bool is_unix_socket(int descriptor)
{
    int family = AF_UNSPEC;
    getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family == AF_UNIX;
}

/* The parameters bear the C library's names. */
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    __typeof__(accept4) *library_accept = NULL;
    *(void **)&library_accept = dlsym(RTLD_NEXT, "accept4");

    int descriptor = library_accept(fd, addr, addr_len, flags);
    bool is_at_limit = descriptor < 0 ? errno == EMFILE : is_reserved(descriptor);
    if (!is_at_limit || !is_unix_socket(fd)) {
        return descriptor;
    }

    if (descriptor >= 0) {
        close(descriptor);
    }
    errno = ENFILE;
    return -1;
}
