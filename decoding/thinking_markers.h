/* How a reasoning model marks its thinking, in tokens. Immutable, and shared between threads. */
#pragma once

#include "decoding/marker.h"

struct thinking_markers {
    struct marker open;
    struct marker close;
    struct marker answer_open; /* most models have none */

    /* The white space that the model puts around `close`. */
    struct token_list before_close;
    struct token_list after_close;
};
