/* Choosing each row's experts. The function is an operation of backend.h. */
#pragma once

#include "model/backend/backend.h"

void cpu_router_route(struct backend *backend, const struct router *router,
                      const struct activations *logits, struct activations *routes);
