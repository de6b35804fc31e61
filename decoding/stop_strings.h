/* Finding stop strings in an output, as each token joins it. */
#pragma once

#include "decoding/request.h"

/* An answer that has just gained a token. */
struct stop_search {
    const struct decoder_request *request;
    const token_id *ids;
    size_t count;
    struct buffer *text;
    size_t old_size; /* of the text, before that token */

    /* Optional: whether the text may be cut to `size` bytes. */
    bool (*may_cut)(const struct stop_search *search, size_t size);
    const void *context;
};

/* Cuts the text at the earliest stop string that the token completed, and says whether there was
 * one. With include_stop_str_in_output, the text then ends with that string. */
bool stop_strings_cut(const struct stop_search *search);
