/* Every rank makes the same collective calls, in this order:
 *
 *     broadcast   the invitation; if it asks for no workers, nothing but leaving follows
 *     meet        all have found rank 0, which a short job could otherwise end before they look
 *     meet        rank 0 has finished
 *     close       the channel, if there is one
 */
#include "cluster/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/scratch.h"
#include "cluster/signals.h"
#include "cluster/worker_pool.h"
#include "transport/mpi/relay.h"

enum {
    ENDPOINTS_BYTES = 4096,
    REACH_TIMEOUT_MS = 60 * 1000,
    IDLE_MS = 20,
};

struct invitation {
    size_t workers; /* for each rank */
    bool is_over_mpi;
    char private_endpoint[ENDPOINTS_BYTES]; /* for ranks on rank 0's host */

    /* For ranks on other hosts. */
    char endpoints[ENDPOINTS_BYTES];
    bool has_keys;
    struct peer_keys keys;
    bool is_insecure;
};

/* Rank 0 */

/* Lets in the ranks' fresh key, beside those that --keys lists. */
static bool choose_keys(const struct network_options *network, struct server_keys *server,
                        struct invitation *invitation, struct error *error)
{
    keys_generate(server, &invitation->keys);
    invitation->has_keys = !network->endpoint || network->keys_folder;
    invitation->is_insecure = network->is_insecure;
    if (!network->endpoint || !network->keys_folder) {
        return true;
    }

    struct key worker = server->worker;
    if (!keys_read_server(network->keys_folder, server, error)) {
        return false;
    }
    server->worker = worker;
    invitation->keys.server = keys_public(&server->secret);
    return true;
}

static struct transport *listen_for_other_hosts(const struct network_options *network,
                                                struct invitation *invitation, struct error *error)
{
    struct server_keys keys;
    if (!choose_keys(network, &keys, invitation, error)) {
        return NULL;
    }

    struct listen_options listening = {
        .endpoint = network->endpoint ? network->endpoint : "*:0",
        .keys = invitation->has_keys ? &keys : NULL,
        .is_insecure = network->is_insecure,
        .group = network->group,
        .private_endpoint = network->private_endpoint,
    };
    struct transport *transport = zeromq_listen(&listening, error);
    if (!transport) {
        return NULL;
    }

    char *endpoints = zeromq_reachable_endpoints(transport);
    while (strlen(endpoints) >= ENDPOINTS_BYTES) {
        *strrchr(endpoints, ',') = '\0';
    }
    snprintf(invitation->endpoints, ENDPOINTS_BYTES, "%s", endpoints);
    free(endpoints);
    return transport;
}

struct transport *ranks_invite(struct ranks *ranks, const struct network_options *network,
                               size_t workers, bool is_over_mpi, struct error *error)
{
    struct invitation invitation = {.workers = workers, .is_over_mpi = is_over_mpi};
    snprintf(invitation.private_endpoint, ENDPOINTS_BYTES, "%s", network->private_endpoint);

    struct transport *transport = ranks->world.is_one_host || is_over_mpi
                                      ? network_listen(network, error)
                                      : listen_for_other_hosts(network, &invitation, error);
    if (!transport || invitation.workers == 0) {
        return transport;
    }

    mpi_world_broadcast(&invitation, sizeof invitation);
    mpi_world_meet(NULL, NULL);
    ranks->are_invited = true;
    if (!is_over_mpi) {
        return transport;
    }

    ranks->channel = mpi_channel_open();
    return mpi_relay_gather(transport, ranks->channel);
}

static void leave(struct ranks *ranks)
{
    if (ranks->channel) {
        mpi_channel_close(ranks->channel);
    }
    mpi_world_leave();
}

void ranks_dismiss(struct ranks *ranks)
{
    /* Once the others have left, a rank's exit status may make the launcher end this one too. */
    fflush(stdout);

    if (ranks->are_invited) {
        mpi_world_meet(NULL, NULL);
    } else {
        struct invitation none = {0};
        mpi_world_broadcast(&none, sizeof none);
    }
    leave(ranks);
}

/* The other ranks */

struct follower {
    struct ranks *ranks;
    struct invitation invitation;
    struct worker_pool_options options;
    struct worker_pool *pool;
    int signal_fd;

    /* Where its workers connect, with --transport mpi. */
    struct scratch scratch;
    struct transport *relay;

    struct error *error;
};

static bool open_relay(struct follower *self, struct error *error)
{
    if (!scratch_open(&self->scratch, error)) {
        return false;
    }

    self->options.route.network.endpoint = self->scratch.endpoint;
    self->ranks->channel = mpi_channel_open();
    self->relay =
        zeromq_listen(&(struct listen_options){.private_endpoint = self->scratch.endpoint}, error);
    return self->relay != NULL;
}

/* Workers would wait for ever for a coordinator that they cannot reach, so the rank tries first. */
static bool find_rank_0(struct follower *self, struct error *error)
{
    const struct invitation *invitation = &self->invitation;
    struct child_route *route = &self->options.route;

    if (self->ranks->world.is_on_root_host) {
        route->network.endpoint = invitation->private_endpoint;
    } else {
        route->network.endpoint = invitation->endpoints;
        route->network.is_insecure = invitation->is_insecure;
        route->session_keys = invitation->has_keys ? &invitation->keys : NULL;
    }

    struct connect_options connecting = {.endpoints = route->network.endpoint,
                                         .keys = route->session_keys,
                                         .is_insecure = route->network.is_insecure};
    struct transport *probe = zeromq_connect(&connecting, error);
    bool ok = probe && transport_await_connection(probe, REACH_TIMEOUT_MS, error);
    transport_close(probe);
    return ok || error_prefix(error, "cannot reach rank 0 (`--transport mpi` needs no port)");
}

static bool poll_workers(void *context)
{
    struct follower *self = context;
    struct pollfd signals = {.fd = self->signal_fd, .events = POLLIN};

    if (self->relay) {
        mpi_relay_pass(self->relay, self->ranks->channel, &signals, 1);
    } else {
        poll(&signals, 1, IDLE_MS);
    }

    /* The launcher signals every rank, and it is for rank 0 to end the run. */
    if (signals_take(self->signal_fd) != 0) {
        worker_pool_drain(self->pool);
    }
    return worker_pool_poll(self->pool, self->error);
}

static bool work(struct follower *self, const struct engine_options *engine, struct error *error)
{
    self->options.workers = self->invitation.workers;
    self->options.world = &self->ranks->world;
    self->options.engine = *engine;
    if (!(self->invitation.is_over_mpi ? open_relay(self, error) : find_rank_0(self, error))) {
        return false;
    }

    mpi_world_meet(NULL, NULL);
    self->pool = worker_pool_start(&self->options, error);
    return self->pool && mpi_world_meet(poll_workers, self);
}

bool ranks_follow(struct ranks *ranks, const struct engine_options *engine, int signal_fd,
                  struct error *error)
{
    struct follower self = {.ranks = ranks, .signal_fd = signal_fd, .error = error};
    mpi_world_broadcast(&self.invitation, sizeof self.invitation);
    bool ok = self.invitation.workers == 0 || (engine && work(&self, engine, error));

    worker_pool_destroy(self.pool);
    transport_close(self.relay);
    scratch_close(&self.scratch);

    if (!ok) {
        return error_prefix(error, "rank %zu", ranks->world.rank);
    }
    leave(ranks);
    return true;
}
