/* The export formats, by name. */
#pragma once

#include "results/export/export.h"

/* Each format's name, for help; NULL past the end. */
const char *export_registry_name_at(size_t index);

/* ERROR_BAD_INPUT, listing the formats, for an unknown name. */
const struct export_format *export_registry_find(const char *name, struct error *error);

/* The format that a file's extension stands for, in any case; else ERROR_BAD_INPUT. */
const struct export_format *export_registry_find_for_file(const char *path, struct error *error);

/* ERROR_BAD_INPUT, naming the formats that have it, for an option that this one has no use for. */
bool export_registry_check(const struct export_format *format, struct export_options options,
                           struct error *error);
