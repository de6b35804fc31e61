#include "decoding/search/draw.h"

bool draw_token(const struct method *method, const struct source *source, size_t position,
                struct sequence *sequence, struct workspace *workspace, token_id *out,
                struct error *error)
{
    struct candidates set;
    struct prediction prediction;
    if (!source_score(source, position, workspace, &set, &prediction, error) ||
        !chain_apply(&method->chain, sequence, &set, error)) {
        return error_prefix(error, "generating token %zu", sequence->count + 1);
    }

    struct noise noise = {method->request.stream, (uint32_t)sequence->count};
    *out = candidates_sample(&set, &noise);

    chain_accept(&method->chain, sequence, &set, *out);

    bool is_draft = source->lanes[0].lane->model == LANE_DRAFT;
    sequence_append(sequence, *out, is_draft ? NULL : &prediction);
    chain_finish(&method->chain, sequence);
    return true;
}
