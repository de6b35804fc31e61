#include "decoding/search/draw.h"

#include "decoding/shortlist.h"

bool draw_token(const struct method *method, const struct source *source, size_t position,
                struct sequence *sequence, struct workspace *workspace, token_id *out,
                struct error *error)
{
    const struct chain *chain = &method->chain;
    struct noise noise = {method->request.stream, (uint32_t)sequence->count};
    struct prediction prediction;

    if (!source_read_summary(source, position, sequence->plan->alternative_count, workspace,
                             &prediction) ||
        !shortlist_draw(&prediction, chain, sequence, &noise, workspace, out)) {
        struct candidates set;
        if (!source_score(source, position, workspace, &set, &prediction, error) ||
            !chain_apply(chain, sequence, &set, error)) {
            return error_prefix(error, "generating token %zu", sequence->count + 1);
        }

        *out = candidates_sample(&set, &noise);
        chain_accept(chain, sequence, &set, *out);
    }

    bool is_draft = source->lanes[0].lane->model == LANE_DRAFT;
    sequence_append(sequence, *out, is_draft ? NULL : &prediction);
    chain_finish(chain, sequence);
    return true;
}
