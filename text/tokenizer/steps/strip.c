/* Drops up to "start" copies of a character from the start of each piece. After Fuse, that undoes
 * the space that was put before a text. */
#include <stdlib.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/steps/step.h"

struct strip {
    struct buffer character;
    json_int_t count;
};

static void *create(const json_t *config, struct error *error)
{
    struct piece character;
    if (!field_character(config, "content", &character, error)) {
        return NULL;
    }

    const json_t *start = json_object_get(config, "start");
    if (!json_is_integer(start) || json_integer_value(start) < 0) {
        error_set(error, ERROR_BAD_INPUT, "\"start\" must be a whole number");
        return NULL;
    }

    /* The bytes of a generated token would depend on whether another follows it. */
    if (json_number_value(json_object_get(config, "stop")) != 0) {
        error_set(error, ERROR_BAD_INPUT, "a \"stop\" other than 0 is not supported");
        return NULL;
    }

    struct strip strip = {.count = json_integer_value(start)};
    buffer_append(&strip.character, character.bytes, character.size);
    return memory_copy(&strip, sizeof strip);
}

static void destroy(void *state)
{
    struct strip *strip = state;
    buffer_free(&strip->character);
    free(strip);
}

static bool decode(const struct step_call *call)
{
    const struct strip *strip = call->state;
    const struct piece character = {strip->character.data, strip->character.size};
    for (size_t i = 0; i < call->in->count; i++) {
        struct piece text = pieces_get(call->in, i);
        for (json_int_t n = 0; n < strip->count && piece_starts_with(text, character); n++) {
            text = piece_slice(text, character.size, text.size);
        }
        pieces_push(call->out, text);
    }
    return true;
}

const struct step_kind decoder_strip = {
    .role = STAGE_DECODER,
    .type = "Strip",
    .create = create,
    .destroy = destroy,
    .apply = decode,
};
