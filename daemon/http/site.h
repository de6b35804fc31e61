/* What the routes share. It outlives every request, and all of it may be used on any thread. */
#pragma once

#include "daemon/http/limiter.h"
#include "daemon/http/limits.h"
#include "daemon/http/served_models.h"
#include "daemon/service/audit.h"
#include "daemon/service/loop_calls.h"
#include "daemon/service/state.h"

struct http_site {
    const struct state *state;
    const struct served_models *models;
    const struct team *team;
    struct audit *audit;
    struct loop_calls *loop;
    struct http_limits limits;

    /* The server makes these. */
    struct limiter *limiter;
    struct catalog *catalog;
};
