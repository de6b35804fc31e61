/* Joins all tokens into one piece, so that the decoders after it see the whole text. */
#include "text/tokenizer/steps/step.h"

static bool decode(const struct step_call *call)
{
    pieces_push(call->out, (struct piece){buffer_string(&call->in->bytes), call->in->bytes.size});
    return true;
}

const struct step_kind decoder_fuse = {
    .role = STAGE_DECODER,
    .type = "Fuse",
    .apply = decode,
};
