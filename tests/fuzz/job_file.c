/* The input is a job file. A job that can be sealed must be one that a worker can plan. */
#include <string.h>

#include "job/config/file.h"
#include "job/plan.h"
#include "job/seal.h"
#include "job/spec_check.h"
#include "tests/fuzz/support/harness.h"

/* A constraint may be "@PATH", and only the scratch folder's files are to be read. */
static bool may_name_other_files(const char *bytes, size_t size)
{
    bool spells_bytes = memmem(bytes, size, "\\x", 2) || memmem(bytes, size, "\\X", 2);
    return (spells_bytes || memchr(bytes, '@', size)) &&
           (memchr(bytes, '/', size) || memmem(bytes, size, "2f", 2) ||
            memmem(bytes, size, "2F", 2));
}

static bool seal_and_plan(const struct job_spec *spec, struct error *error)
{
    Sheaf__JobHeader *header = job_seal(spec, &(struct role_context){.roots = fuzz_roots()}, error);
    if (!header) {
        return false;
    }

    struct job_plan *plan = job_plan_create(header, error);
    fuzz_require(plan, error);
    assert(job_plan_point_count(plan) == header->n_points);

    job_plan_free(plan);
    sheaf__job_header__free_unpacked(header, NULL);
    return true;
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    if (may_name_other_files(bytes, size)) {
        return error_set(error, ERROR_BAD_INPUT, "passed over");
    }
    fuzz_write("input", bytes, size);
    fuzz_write("regex.txt", "[ab]+\r\n", strlen("[ab]+\r\n"));

    struct job_spec *spec = job_spec_create();
    bool ok = job_file_read("input", NULL, spec, error) && job_spec_check(spec, error) &&
              seal_and_plan(spec, error);
    job_spec_free(spec);
    return ok;
}
