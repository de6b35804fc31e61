/* Every table of int8 kernels that this CPU can run. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"
#include "tests/model/conformance/rig.h"

struct int8_table {
    char name[32];
    enum isa isa; /* of the backend's other kernels */
    const struct int8_kernels *kernels;
};

enum {
    INT8_MAX_TABLES = 2 * ISA_COUNT + 2
};

/* Returns how many there are. */
size_t int8_tables_list(struct int8_table *out);

/* A backend on those kernels, with no cache yet. */
struct rig *int8_table_open(const struct int8_table *table, size_t thread_count);
