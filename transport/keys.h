/* CURVE keys, in memory and in the folders that `sheaf keygen` makes:
 *
 *     server/secret.key           client/secret.key      worker/secret.key
 *     server/clients/NAME.pub     client/server.pub      worker/server.pub
 *     server/workers/NAME.pub
 *
 * Each file holds one key as 40 characters of Z85. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "transport/transport.h"

/* The name under which keys_create lists the key in client/. */
#define KEYS_FIRST_CLIENT "client"

enum {
    KEY_BYTES = 32,
    KEY_CHARACTERS = 40,
};

struct key {
    char text[KEY_CHARACTERS + 1];
};

/* What a worker or client holds. Plain bytes, which may be copied to another process. */
struct peer_keys {
    struct key secret;
    struct key server;
};

/* What a coordinator holds. */
struct server_keys {
    struct key secret;
    const char *folder; /* borrowed: where the keys that get in are listed; may be NULL */
    struct key worker;  /* one more that gets in, as a worker; may be empty */
};

/* A fresh set that exists only in memory: the server lets in that worker and nobody else. */
void keys_generate(struct server_keys *server, struct peer_keys *worker);

bool keys_read_server(const char *folder, struct server_keys *out, struct error *error);
bool keys_read_peer(const char *folder, struct peer_keys *out, struct error *error);

/* A peer's keys as one string to free(), and back: for a child's environment, never its
 * command line. */
char *keys_format(const struct peer_keys *keys);
bool keys_parse(const char *text, struct peer_keys *out, struct error *error);

struct key keys_public(const struct key *secret);

/* Reads one key's file. */
bool keys_read_file(const char *path, struct key *out, struct error *error);

/* The folder, within a server's, that lists the keys of ROLE_CLIENT or ROLE_WORKER. To free(). */
char *keys_list_folder(const char *server_folder, enum peer_role role);

/* Makes server/, client/ and worker/ in the folder. Never overwrites. */
bool keys_create(const char *folder, struct error *error);

/* Makes client-NAME/ or worker-NAME/ beside server/, and lists its key there. Never overwrites. */
bool keys_add(const char *folder, enum peer_role role, const char *name, struct error *error);

/* Whether a key or a token may have that name. */
bool keys_check_name(const char *name, struct error *error);
