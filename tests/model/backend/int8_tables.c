#include "tests/model/backend/int8_tables.h"

#include <stdio.h>

#include "model/backend/cpu/int8/int8.h"
#include "tests/model/backend/reencoded.h"
#include "tests/model/backend/tile_twin.h"
#include "tests/support/test.h"

static struct int8_table table_for(enum isa isa, bool with_vnni)
{
    struct int8_table table = {.isa = isa, .kernels = int8_kernels_for(isa, with_vnni)};
    snprintf(table.name, sizeof table.name, "%s%s", isa_name(isa), with_vnni ? " with dots" : "");
    return table;
}

size_t int8_tables_list(struct int8_table *out)
{
    size_t count = 0;
    for (enum isa isa = ISA_PORTABLE; isa < ISA_COUNT; isa = isa_next(isa)) {
        out[count++] = table_for(isa, false);
        if (isa_has_vnni(isa) && int8_kernels_for(isa, true) != int8_kernels_for(isa, false)) {
            out[count++] = table_for(isa, true);
        }
    }

#ifdef __x86_64__
    if (isa_is_supported(ISA_AVX512) && isa_has_vnni(ISA_AVX512) && !isa_has_vnni(ISA_AVX2)) {
        out[count++] =
            (struct int8_table){"avx2 re-encoded", ISA_AVX2, &int8_kernels_avx2vnni_reencoded};
    }
#endif

    out[count++] = (struct int8_table){"the twin of amx", ISA_PORTABLE, &int8_kernels_tile_twin};
    return count;
}

struct rig *int8_table_open(const struct int8_table *table, size_t thread_count)
{
    struct error error;
    struct backend_options options = {
        .isa = table->isa,
        .threads = thread_pool_create(thread_count, &error),
    };
    struct backend *backend = int8_open(&options, table->kernels, &error);
    test_require(backend != NULL, &error);
    return rig_adopt(backend, options.threads);
}
