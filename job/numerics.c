#include "job/numerics.h"

#include "model/backend/registry.h"

/* A backend that this build lacks is refused where the job's models are opened. */
uint32_t numerics_current_version(const Sheaf__NumericsClass *numerics)
{
    struct error ignored;
    const struct backend_kind *kind = NULL;
    if (numerics->backend && numerics->precision) {
        kind = backend_find(numerics->backend, numerics->precision, &ignored);
    }
    return NUMERICS_COMMON_VERSION + (kind ? kind->revision : 0);
}

bool numerics_is_current(const Sheaf__NumericsClass *numerics)
{
    return numerics->version == numerics_current_version(numerics);
}

bool numerics_check(const Sheaf__NumericsClass *numerics, struct error *error)
{
    return numerics_is_current(numerics) ||
           error_set(
               error, ERROR_BAD_INPUT,
               "the job began with numerics version %u of its precision, and this Sheaf has "
               "version %u, whose results differ. Continue it with the release that began "
               "it, or start it afresh, with another --out or by submitting it again. The "
               "results that it has can still be exported, with --partial if it is unfinished",
               numerics->version, numerics_current_version(numerics));
}
