/* The secret keys of watermarks. Settings, and so jobs, messages and results, hold only a key's
 * name, which is a one-way hash of it. The key itself is a file of that name on each host that
 * needs it, in $SHEAF_WATERMARK_KEYS or else in ~/.config/sheaf/watermarks. */
#pragma once

#include "base/error.h"
#include "base/hash.h"

/* "wm-", 16 hexadecimal digits and a NUL. */
struct watermark_name {
    char text[20];
};

struct watermark_name watermark_key_name(struct hash key);

/* ERROR_BAD_SETTING unless it has the form of a name. */
bool watermark_key_check_name(const char *name, size_t size, struct error *error);

/* Stores the key where only this user can read it, and returns the file's path, to free(). */
char *watermark_key_save(struct hash key, struct error *error);

/* Fails unless this host has the key of that name. */
bool watermark_key_load(const char *name, struct hash *key, struct error *error);
