#include "transport/zeromq/socket_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    OWNER_MODE = S_IRUSR | S_IWUSR,
    GROUP_MODE = OWNER_MODE | S_IRGRP | S_IWGRP,
};

static struct sockaddr_un address_of(const struct endpoint *endpoint)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, endpoint->place, strlen(endpoint->place));
    return address;
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool is_dead_socket(const struct endpoint *endpoint)
{
    int probe = open_socket();
    if (probe < 0) {
        return false;
    }

    struct sockaddr_un address = address_of(endpoint);
    bool is_dead =
        connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    close(probe);
    return is_dead;
}

static bool vacate(const struct endpoint *endpoint, struct error *error)
{
    struct stat status;
    if (lstat(endpoint->place, &status) != 0) {
        return true;
    }
    if (!S_ISSOCK(status.st_mode)) {
        return error_set(error, ERROR_BAD_INPUT, "something that is not a socket is there");
    }
    if (socket_file_is_forbidden(endpoint)) {
        return error_set(error, ERROR_SYSTEM, "a socket of the user %s is there",
                         account_name(status.st_uid).text);
    }
    if (!is_dead_socket(endpoint)) {
        return error_set(error, ERROR_SYSTEM, "another process listens there");
    }
    return unlink(endpoint->place) == 0 || error_set_errno(error, "removing a dead socket");
}

static bool set_access(const char *path, gid_t group, struct error *error)
{
    if (group != ACCOUNT_NO_GROUP && lchown(path, (uid_t)-1, group) != 0) {
        return error_set_errno(error, "giving it to --group, of which this user must be a member");
    }
    return chmod(path, group == ACCOUNT_NO_GROUP ? OWNER_MODE : GROUP_MODE) == 0 ||
           error_set_errno(error, "setting its permissions");
}

/* Nobody can connect before listen, so the permissions are in place in time. */
static bool start_listening(int descriptor, const struct endpoint *endpoint, gid_t group,
                            int backlog, struct error *error)
{
    struct sockaddr_un address = address_of(endpoint);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&address, sizeof address) != 0) {
        return error_set_errno(error, "making the socket");
    }
    return set_access(endpoint->place, group, error) &&
           (listen(descriptor, backlog) == 0 || error_set_errno(error, "opening it to peers"));
}

int socket_file_listen(const struct endpoint *endpoint, gid_t group, int backlog,
                       struct error *error)
{
    int descriptor = open_socket();
    if (vacate(endpoint, error) && start_listening(descriptor, endpoint, group, backlog, error)) {
        return descriptor;
    }

    error_prefix(error, "cannot listen on %s", endpoint->text);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return -1;
}

bool socket_file_is_forbidden(const struct endpoint *endpoint)
{
    return faccessat(AT_FDCWD, endpoint->place, W_OK, AT_EACCESS) != 0 && errno == EACCES;
}
