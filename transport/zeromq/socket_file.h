/* The file of an ipc endpoint. ZeroMQ would make it by the umask, in place of whatever is there. */
#pragma once

#include "transport/endpoint.h"
#include "transport/zeromq/accounts.h"

/* A listening socket that only this user, root and the group, if there is one, may connect to.
 * Its path may hold nothing but a dead socket. Returns the descriptor, or -1. */
int socket_file_listen(const struct endpoint *endpoint, gid_t group, int backlog,
                       struct error *error);

/* Whether permissions keep this user from connecting. */
bool socket_file_is_forbidden(const struct endpoint *endpoint);
