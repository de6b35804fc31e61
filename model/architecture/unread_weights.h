/* Tensors that an architecture never asked for. They usually mean that config.json describes a
 * different model from the weights, which would generate wrong text without any error. */
#pragma once

#include "model/architecture/loader.h"

/* Fails the loader, which has been through a whole architecture with `read_names`, unless each such
 * tensor is a known leftover or an exact copy of a tied head. */
void unread_weights_refuse(struct loader *loader);

/* Whether the loader's scope is a layer that guesses a later token, as DeepSeek and GLM store after
 * their last. Such a layer has no part in the logits, and so may go unread. */
bool unread_weights_is_prediction_layer(const struct loader *loader);

/* Whether a tensor belongs to a part of a wrapper that reads images or sound. */
bool unread_weights_is_not_for_text(const char *name);
