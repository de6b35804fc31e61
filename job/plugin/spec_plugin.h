/* Giving a spec its plug-in, which must come before the plug-in's settings. No code is run. */
#pragma once

#include "job/spec.h"
#include "sheaf.pb-c.h"

/* From a path that the user gave, as for job_spec_set. That file may then be loaded. */
bool spec_plugin_read(struct job_spec *spec, const json_t *path, const char *folder,
                      struct error *error);

/* From a seal's entry, which it copies. `path` is only recorded. */
bool spec_plugin_adopt(struct job_spec *spec, const Sheaf__SealedPlugin *entry, const char *path,
                       struct error *error);

/* Refuses a plug-in that came from a stored job alone, since that may be somebody else's. */
bool spec_plugin_check_named(const struct job_spec *spec, struct error *error);

/* The error for that case, which says what to give. Returns false. */
bool spec_plugin_refuse_unnamed(const Sheaf__SealedPlugin *entry, struct error *error);
