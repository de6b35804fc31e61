#include "base/version.h"

#include <inttypes.h>

bool version_check(const char *what, uint64_t found, uint64_t newest, struct error *error)
{
    return found <= newest ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s has format version %" PRIu64 ", but Sheaf " SHEAF_VERSION
                     " reads only up to %" PRIu64 "; use a newer Sheaf",
                     what, found, newest);
}
