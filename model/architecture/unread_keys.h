/* Keys of config.json that an architecture never read. Most say nothing of the arithmetic, but one
 * that does describes another model than the one that Sheaf would compute.
 *
 * These calls do nothing unless a model is being vetted. */
#pragma once

#include "model/architecture/loader.h"

/* After a whole architecture: fails the loader if the text model's settings have an unread key that
 * is known to change the arithmetic, with a value that does so. */
void unread_keys_refuse(struct loader *loader);

/* After a RoPE of this type: fails the loader if `parameters` has an unread key, unless that is
 * known to change nothing. */
void unread_keys_refuse_in_rope(struct loader *loader, const json_t *parameters, const char *type);

/* Reads a key for which this architecture computes only one value, and fails on any other. */
void unread_keys_expect(struct loader *loader, const char *key, const char *value);
