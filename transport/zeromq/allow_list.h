/* The public keys that get in, each with its role, as they were at one moment. */
#pragma once

#include "base/hash.h"
#include "transport/keys.h"

struct allowed_key {
    struct key key;
    enum peer_role role;           /* ROLE_UNRESTRICTED if it is listed in both */
    struct peer_identity identity; /* of one in both roles, by its name as a client */
};

struct allow_list {
    struct allowed_key *keys; /* sorted */
    size_t count;
    size_t capacity;
    struct error flaw; /* the last file or folder that could not be read, and lets nobody in */
    bool lacked_descriptors; /* so a flaw says nothing about the key */
    struct hash stamp;       /* changes when a key's file is added or removed */
};

struct allow_list allow_list_read(const struct server_keys *server);

/* NULL for a key that is not listed. */
const struct allowed_key *allow_list_find(const struct allow_list *list, const struct key *key);

void allow_list_free(struct allow_list *list);
