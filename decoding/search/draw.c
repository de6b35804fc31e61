#include "decoding/search/draw.h"

#include "decoding/shortlist.h"
#include "decoding/watermark/watermark.h"

static struct noise draw_noise(const struct method *method, const struct sequence *sequence)
{
    struct noise ordinary = {method->request.stream, (uint32_t)sequence->count};
    const struct thinking *thinking = &sequence->thinking;
    if (method->request.settings->watermark.size == 0 || thinking->phase != THINKING_ANSWER) {
        return ordinary;
    }

    /* Only the answer is marked, so that it keeps its mark where it repeats the thinking. */
    return watermark_noise(method->watermark_key,
                           sequence_output_ids(sequence) + thinking->answer_start,
                           sequence->count - thinking->answer_start, ordinary);
}

bool draw_token(const struct method *method, const struct source *source, size_t position,
                struct sequence *sequence, struct workspace *workspace, token_id *out,
                struct error *error)
{
    const struct chain *chain = &method->chain;
    struct noise noise = draw_noise(method, sequence);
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
