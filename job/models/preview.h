/* Refuses a model that Sheaf cannot run before its weights are downloaded. */
#pragma once

#include "model/files/checkpoint.h"

/* Opens and checks all but the weights; checkpoint_add_weights finishes the checkpoint. */
struct checkpoint *model_preview(const char *name, const struct hub_options *options,
                                 struct error *error);
