/* Joins all tokens into one piece, so that the decoders after it see the whole text. */
#include "text/tokenizer/stage.h"

static bool decode(const void *state, enum text_place place, const struct pieces *in,
                   struct pieces *out, struct error *error)
{
    (void)state;
    (void)place;
    (void)error;

    pieces_push(out, (struct piece){buffer_string(&in->bytes), in->bytes.size});
    return true;
}

const struct step_kind decoder_fuse = {
    .role = STAGE_DECODER,
    .type = "Fuse",
    .apply = decode,
};
