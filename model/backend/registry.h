/* The backends that a job may name. */
#pragma once

#include "model/backend/backend.h"

/* The backend of that name, if it offers that precision. */
const struct backend_kind *backend_find(const char *name, const char *precision,
                                        struct error *error);

/* Each backend's name once, for help and messages; NULL past the end. */
const char *backend_name_at(size_t index);
