/* The hash of a file's contents. That of a large file is remembered in the user's cache folder, by
 * the file's path, size, inode and times, so that its contents are read once. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"
#include "model/files/tensor.h"

bool content_hash_of_file(const char *path, struct hash *out, struct error *error);

/* Extends `hash` with that of the file. */
bool content_hash_chain_file(struct hash *hash, const char *path, struct error *error);

/* The hash of a tensor's bytes as they are stored. */
bool content_hash_of_tensor(const struct tensor *tensor, struct hash *out, struct error *error);
