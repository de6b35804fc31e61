#include "daemon/service/caller.h"

#include <assert.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "transport/keys.h"

static bool is_listed_admin(const struct team *team, const char *name)
{
    for (size_t i = 0; i < team->admin_count; i++) {
        if (strcmp(name, team->admins[i]) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_admin(const struct team *team, const char *name)
{
    return is_listed_admin(team, name) || strcmp(name, team->daemon_user) == 0 ||
           strcmp(name, "root") == 0;
}

struct caller caller_named(const struct team *team, const char *name, const char *via)
{
    assert(name[0] != '\0' && strlen(name) <= OWNER_NAME_BYTES);
    struct caller caller = {.is_admin = is_admin(team, name), .via = via};
    snprintf(caller.name, sizeof caller.name, "%s", name);
    return caller;
}

struct caller caller_of_token(const struct team *team, const char *name, bool was_made_admin)
{
    struct caller caller = caller_named(team, name, "token");
    caller.is_admin = was_made_admin || is_listed_admin(team, name);
    return caller;
}

struct caller caller_of_peer(const struct team *team, const struct peer_identity *peer)
{
    if (peer->proof == PROOF_USER) {
        return caller_named(team, peer->name, "user");
    }
    if (peer->proof == PROOF_KEY) {
        bool is_first = strcmp(peer->name, KEYS_FIRST_CLIENT) == 0;
        return caller_named(team, is_first ? team->daemon_user : peer->name, "key");
    }
    return caller_named(team, team->daemon_user, "insecure");
}

bool caller_may_access(const struct caller *caller, const char *owner)
{
    return caller->is_admin || strcmp(caller->name, owner) == 0;
}

/* A key has been listed as a worker's, or its messages would not come so far. */
bool caller_may_compute(const struct team *team, const struct peer_identity *peer)
{
    return peer->proof != PROOF_USER || is_admin(team, peer->name);
}

int caller_shared_priority(const struct team *team, const struct caller *caller, int priority)
{
    return caller->is_admin || priority < team->max_priority ? priority : team->max_priority;
}

struct hash caller_own_hash(const struct caller *caller, struct hash content)
{
    char *text = memory_format("%s%s", hash_format(content).digits, caller->name);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text, strlen(text), digest);
    free(text);

    struct hash own = {0};
    for (size_t i = 0; i < sizeof own.low; i++) {
        own.high = own.high << 8 | digest[i];
        own.low = own.low << 8 | digest[sizeof own.high + i];
    }
    return own;
}
