/* job.header, a copy of the header in job.db. Without its header, nothing else in a damaged store
 * could be trusted. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "sheaf.pb-c.h"
#include "store/file_names.h"

/* Does nothing if the file has that header already. */
bool header_copy_write(const char *folder, const Sheaf__JobHeader *header, struct error *error);

/* For the caller to free. NULL if the file is missing, damaged or of another format version. */
Sheaf__JobHeader *header_copy_read(const char *folder);
