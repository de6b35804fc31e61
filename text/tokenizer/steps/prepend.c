/* Puts a string, in practice SentencePiece's mark for a space, before each text. */
#include <stdlib.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/steps/step.h"

static void *create(const json_t *config, struct error *error)
{
    struct piece given = field_piece(json_object_get(config, "prepend"));
    if (given.bytes == NULL) {
        error_set(error, ERROR_BAD_INPUT, "\"prepend\" must be a string");
        return NULL;
    }

    struct buffer *prefix = memory_allocate(1, sizeof *prefix);
    buffer_append(prefix, given.bytes, given.size);
    return prefix;
}

static void destroy(void *state)
{
    buffer_free(state);
    free(state);
}

static bool normalize(const struct step_call *call)
{
    const struct buffer *prefix = call->state;
    struct piece text = pieces_get(call->in, 0);
    if (text.size > 0 && call->place != TEXT_GENERATED) {
        buffer_append(&call->out->bytes, prefix->data, prefix->size);
    }
    pieces_push(call->out, text);
    return true;
}

const struct step_kind normalizer_prepend = {
    .role = STAGE_NORMALIZER,
    .type = "Prepend",
    .create = create,
    .destroy = destroy,
    .apply = normalize,
};
