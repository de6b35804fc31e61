/* Requests to the hub, over libcurl. It knows nothing of the cache. Not thread-safe. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/files/hub_options.h"

enum {
    HUB_FIELD_BYTES = 128,
    HUB_LISTING_LIMIT_BYTES = 16 << 20,
};

struct hub_client;

/* What the hub says of a file. The texts are as it sent them: check them before use in a path. */
struct hub_file {
    bool exists;
    char commit[HUB_FIELD_BYTES]; /* may be empty when the file does not exist */
    char etag[HUB_FIELD_BYTES];
    uint64_t size_bytes;
};

/* How hard to try, from least to most. */
enum hub_effort {
    HUB_EFFORT_ONCE,
    HUB_EFFORT_IF_REACHABLE, /* retry, unless the hub has never taken a connection */
    HUB_EFFORT_FULL,
};

/* Connects only when first asked something. */
struct hub_client *hub_client_create(const char *repo_id, const struct hub_options *options);
void hub_client_destroy(struct hub_client *client);

/* Fails with ERROR_SYSTEM when the hub cannot be reached, and with ERROR_BAD_INPUT when it refuses
 * the repository or the revision. A missing file is no failure. After a failure, the hub is asked
 * again only with a greater effort. */
bool hub_client_describe(struct hub_client *client, const char *revision, const char *name,
                         enum hub_effort effort, struct hub_file *out, struct error *error);

/* What the hub's API says of a revision: an object with its commit, "sha", and its files,
 * "siblings". It fails likewise. */
json_t *hub_client_list(struct hub_client *client, const char *revision, enum hub_effort effort,
                        struct error *error);

/* Whether any request has had a reply, even an error. */
bool hub_client_has_answered(const struct hub_client *client);

/* Downloads a described file to `path`, continuing after what is already there, and syncs it. */
bool hub_client_download(struct hub_client *client, const char *name, const struct hub_file *file,
                         const char *path, struct error *error);
