/* Finds the likeliest of many options, and draws one, without scoring them all.
 *
 * An option's likelihood only falls as its tokens are scored, and its noise is known beforehand. So
 * a best-first search may leave an option once it is behind, and finds exactly what scoring every
 * option would. */
#pragma once

#include "decoding/search/options.h"

enum {
    RANKING_LISTED = 10,
    RANKING_MOST_ROWS = 32,
};

struct ranked_option {
    size_t place; /* among the sorted options */
    double key;
};

/* Zeroed at the start. */
struct ranking {
    struct ranked_option listed[RANKING_LISTED]; /* by weight, best first; none has -inf */
    size_t listed_count;

    struct ranked_option drawn; /* by weight and noise */
    size_t drawn_count;

    /* The options whose next rows matter most. The ranking is final when there are none. */
    struct ranked_option wanted[RANKING_MOST_ROWS];
    size_t wanted_count;
};

/* Takes in the rows recorded so far. `noise` is added to the logarithm of each option's weight for
 * the draw, and is in the order of the setting. */
void ranking_update(struct ranking *ranking, struct options *options, const double *noise);
