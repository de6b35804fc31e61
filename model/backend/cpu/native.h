/* The native backend at f32: Sheaf's own kernels throughout, and the same bits everywhere.
 * A device is checked against it. */
#pragma once

#include "model/backend/backend.h"

extern const struct backend_kind backend_native;
