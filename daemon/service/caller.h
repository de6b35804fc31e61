/* Who asks something of the daemon, and what they may do. All such rules are here, whichever way a
 * request came. A name is one owner, be it a user's, a key's or a token's. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/hash.h"
#include "transport/transport.h"

enum {
    OWNER_NAME_BYTES = PEER_NAME_BYTES
};

/* What it points to is borrowed. */
struct team {
    const char *daemon_user;
    const char *const *admins; /* beside that user and root */
    size_t admin_count;
    int max_priority; /* the most that counts against other owners, unless an admin names more */
};

struct caller {
    char name[OWNER_NAME_BYTES + 1];
    bool is_admin;
    const char *via; /* a constant for the audit log, such as "user", "key" or "token" */
};

/* `name` is UTF-8, of 1 to OWNER_NAME_BYTES bytes, and has been proved. */
struct caller caller_named(const struct team *team, const char *name, const char *via);

/* A token is handed to programs, so bearing the name of the daemon's user gives it no more rights.
 */
struct caller caller_of_token(const struct team *team, const char *name, bool was_made_admin);

/* The first key of `sheaf keygen`, and whoever comes through --insecure, are the daemon's user. */
struct caller caller_of_peer(const struct team *team, const struct peer_identity *peer);

/* Whether the caller may know of, read and change that owner's job or file. */
bool caller_may_access(const struct caller *caller, const char *owner);

/* Whether the peer may be a worker, which sees every owner's prompts and could forge results. */
bool caller_may_compute(const struct team *team, const struct peer_identity *peer);

/* How much of a priority that the caller names counts against other owners' jobs. */
int caller_shared_priority(const struct team *team, const struct caller *caller, int priority);

/* The caller's own name for a content hash. Nobody can choose a content that leads to a name of
 * another owner's. */
struct hash caller_own_hash(const struct caller *caller, struct hash content);
