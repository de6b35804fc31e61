/* A seal's entry for a plug-in: the name and hash of its file, and what it declares.
 *
 * A job never says where code is loaded from. That is a `place`, which the person who started this
 * process named: the file itself, or a folder that holds it under the entry's name. In a folder,
 * links are followed only as far as they stay inside it. A NULL place allows none. */
#pragma once

#include "decoding/plugin/plugin.h"
#include "sheaf.pb-c.h"

/* These two make a new entry from a file, and run none of it. The second takes the last part of
 * `name` alone, and refuses a file with another hash. */
Sheaf__SealedPlugin *sealed_plugin_read(const char *path, struct error *error);
Sheaf__SealedPlugin *sealed_plugin_find(const char *place, const char *name, const char *sha256,
                                        struct error *error);

/* Makes a plug-in without code, to release; or NULL, which is no failure, from a NULL entry. */
bool sealed_plugin_describe(const Sheaf__SealedPlugin *entry, struct plugin **out,
                            struct error *error);

/* Gives the entry's plug-in its code, from the very bytes whose hash it has checked. */
bool sealed_plugin_load(const Sheaf__SealedPlugin *entry, const char *place, struct plugin *plugin,
                        struct error *error);

/* Empty for a seal without a plug-in. */
const char *sealed_plugin_hash(const Sheaf__Seal *seal);
