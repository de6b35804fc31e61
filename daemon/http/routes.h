/* The table of routes. */
#pragma once

#include "daemon/http/route.h"

/* The first route that fits, or NULL. `*name` becomes what its * stands for, to free(). */
const struct http_route *http_route_find(const char *method, const char *path, char **name);
