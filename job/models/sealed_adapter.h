/* Checks an adapter as it enters a job. A location is a folder or a hub name. */
#pragma once

#include "job/models/sealed_model.h"
#include "model/files/adapter.h"

/* Checks all that needs no model, so that it can come before the model's download. */
struct adapter *sealed_adapter_open(const struct role_context *context, const char *location,
                                    struct error *error);

/* Also checks it against the seal's target, and makes its entry, which is not yet in the seal. */
Sheaf__SealedModel *sealed_adapter_examine(const struct role_context *context, const char *location,
                                           struct error *error);
