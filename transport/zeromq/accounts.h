/* Which user of this host holds the other end of a connection, by the kernel's word, and what the
 * user database says of users and groups. A look-up there may wait for the network. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

#define ACCOUNT_NO_GROUP ((gid_t)-1)

/* For a Unix socket, or a TCP connection within this host. Fails if no process holds the other end
 * of the latter: it has been closed, is not yet accepted, or lies in another network namespace. */
bool account_of_peer(int descriptor, uid_t *out, struct error *error);

/* Whether that peer is in the group: by the user database or, over a Unix socket, by the groups of
 * its process. The kernel keeps none for a TCP socket. */
bool account_is_member(int descriptor, uid_t user, gid_t group);

/* This process's own user, or root. */
bool account_is_own_or_root(uid_t user);

/* Whether a peer without keys talks to that user's daemon on its own host: its own user's, root's,
 * the system service's, and that of one more user whom it names. */
bool account_is_trusted_daemon(uid_t user, uid_t named);

/* Each takes a name or a number. */
bool account_find_user(const char *name, uid_t *out, struct error *error);
bool account_find_group(const char *name, gid_t *out, struct error *error);

struct account_name {
    char text[64];
};

/* The number, if the user has no name, or one that is too long or not UTF-8. */
struct account_name account_name(uid_t user);
