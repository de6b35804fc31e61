/* Compares the tokenizer and chat template that were saved with an adapter with the job's. */
#pragma once

#include "model/files/adapter.h"
#include "model/files/checkpoint.h"
#include "sheaf.pb-c.h"

/* The job's are those of `model` and `followed`, which may be NULL. It is an error if the adapter's
 * replaces a token of text. Other differences are recorded in `entry`. */
bool adapter_text_compare(const struct checkpoint *model, const struct adapter *followed,
                          const struct adapter *adapter, Sheaf__SealedModel *entry,
                          struct error *error);
