#include "transport/zeromq/daemon_user.h"

#include <stddef.h>

bool daemon_user_read(const char *name, struct daemon_user *out, struct error *error)
{
    *out = (struct daemon_user){.is_named = name != NULL};
    return !name || account_find_user(name, &out->named, error) ||
           error_prefix(error, "--daemon-user");
}

bool daemon_user_allows(const struct daemon_user *expected, uid_t owner)
{
    if (account_is_own_or_root(owner) || (expected->is_named && owner == expected->named)) {
        return true;
    }

    uid_t service;
    struct error absent;
    return account_find_user(DAEMON_USER_OF_SERVICE, &service, &absent) && owner == service;
}
