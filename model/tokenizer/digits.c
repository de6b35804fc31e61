/* Cuts numbers off from the text around them, each digit apart or a whole run together. */
#include "model/tokenizer/field.h"
#include "model/tokenizer/pattern.h"
#include "model/tokenizer/stage.h"

static void *create(const json_t *config, struct error *error)
{
    bool individual = false;
    if (!field_flag(config, "individual_digits", &individual, error)) {
        return NULL;
    }
    return pattern_compile(individual ? "\\p{N}" : "\\p{N}+", error);
}

static void destroy(void *state)
{
    pattern_free(state);
}

static bool pre_tokenize(const void *state, const struct pieces *in, struct pieces *out,
                         struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < in->count; i++) {
        ok = pattern_split(state, pieces_get(in, i), out, error);
    }
    return ok;
}

const struct step_kind pre_tokenizer_digits = {
    .role = STAGE_PRE_TOKENIZER,
    .type = "Digits",
    .create = create,
    .destroy = destroy,
    .apply = pre_tokenize,
};
