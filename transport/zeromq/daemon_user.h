/* Whose daemon a peer without keys talks to on its own host: its own user's, root's, the system
 * service's, and that of one more user whom it names. */
#pragma once

#include "transport/zeromq/accounts.h"

#define DAEMON_USER_OF_SERVICE "sheaf" /* as in the systemd units */

struct daemon_user {
    bool is_named;
    uid_t named;
};

/* `name` may be NULL. */
bool daemon_user_read(const char *name, struct daemon_user *out, struct error *error);

bool daemon_user_allows(const struct daemon_user *expected, uid_t owner);
