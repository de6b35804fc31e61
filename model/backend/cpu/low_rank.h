/* The factors of a low-rank update, as the CPU holds them: in strips of STRIP_COLUMNS outputs.
 *
 * The parts' `down` factors are joined, so that one product gives a row's coordinates for all of
 * them. A strip of `up` holds only the coordinates that its outputs use. */
#pragma once

#include "model/backend/cpu/state.h"

/* Consecutive strips of `up` that use the same coordinates. */
struct strip_range {
    size_t first_strip;
    size_t end_strip;
    size_t first_coordinate;
    size_t depth;  /* 0 where no part has an output */
    char *weights; /* [strips][depth][STRIP_COLUMNS] */
};

struct low_rank {
    enum tensor_type type;
    size_t inputs;

    size_t coordinate_count; /* whole strips */
    char *down;              /* [strips][inputs][STRIP_COLUMNS] */
    float *scales;           /* one for each coordinate */

    struct strip_range *ranges; /* which cover all the outputs, in order */
    size_t range_count;
};

/* Of one step along the depth of a strip. */
static inline size_t low_rank_step_bytes(const struct low_rank *update)
{
    return STRIP_COLUMNS * tensor_type_bytes(update->type);
}

/* An array of the source's `count` updates. */
const struct low_rank *low_rank_pack(struct cpu_backend *cpu, const struct low_rank_source *source,
                                     struct error *error);

/* The scaled coordinates of an input that is 1 at `entry`, and 0 elsewhere. */
void low_rank_look_up(const struct low_rank *update, size_t entry, float *coordinates);
