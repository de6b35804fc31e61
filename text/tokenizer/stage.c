#include "text/tokenizer/stage.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"

struct step {
    const struct step_kind *kind;
    void *state;
};

extern const struct step_kind normalizer_nfc;
extern const struct step_kind normalizer_prepend;
extern const struct step_kind normalizer_replace;
extern const struct step_kind pre_tokenizer_byte_level;
extern const struct step_kind pre_tokenizer_digits;
extern const struct step_kind pre_tokenizer_metaspace;
extern const struct step_kind pre_tokenizer_punctuation;
extern const struct step_kind pre_tokenizer_split;
extern const struct step_kind decoder_byte_fallback;
extern const struct step_kind decoder_byte_level;
extern const struct step_kind decoder_fuse;
extern const struct step_kind decoder_metaspace;
extern const struct step_kind decoder_replace;
extern const struct step_kind decoder_strip;

static const struct step_kind *const registry[] = {
    &normalizer_nfc,
    &normalizer_prepend,
    &normalizer_replace,
    &pre_tokenizer_byte_level,
    &pre_tokenizer_digits,
    &pre_tokenizer_metaspace,
    &pre_tokenizer_punctuation,
    &pre_tokenizer_split,
    &decoder_byte_fallback,
    &decoder_byte_level,
    &decoder_fuse,
    &decoder_metaspace,
    &decoder_replace,
    &decoder_strip,
};

static const struct {
    const char *key;
    const char *sequence_key;
} roles[] = {
    [STAGE_NORMALIZER] = {"normalizer", "normalizers"},
    [STAGE_PRE_TOKENIZER] = {"pre_tokenizer", "pretokenizers"},
    [STAGE_DECODER] = {"decoder", "decoders"},
};

static const struct step_kind *find_kind(enum stage_role role, const char *type)
{
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        if (registry[i]->role == role && strcmp(registry[i]->type, type) == 0) {
            return registry[i];
        }
    }
    return NULL;
}

static bool add_step(struct tokenizer_stage *stage, const struct step_kind *kind,
                     const json_t *config, struct error *error)
{
    struct step step = {.kind = kind};
    if (kind->create != NULL) {
        step.state = kind->create(config, error);
        if (step.state == NULL) {
            return error_prefix(error, "%s", kind->type);
        }
    }

    stage->steps = memory_grow(stage->steps, &stage->capacity, stage->count + 1, sizeof step);
    stage->steps[stage->count++] = step;
    return true;
}

/* The JSON parser bounds the depth of the recursion. */
static bool add_component(struct tokenizer_stage *stage, enum stage_role role, const json_t *config,
                          struct error *error)
{
    const char *type = field_type(config, error);
    if (type == NULL) {
        return false;
    }

    if (strcmp(type, "Sequence") == 0) {
        const json_t *members = field_list(config, roles[role].sequence_key, error);
        bool ok = members != NULL;
        for (size_t i = 0; ok && i < json_array_size(members); i++) {
            ok = add_component(stage, role, json_array_get(members, i), error);
        }
        return ok;
    }

    const struct step_kind *kind = find_kind(role, type);
    if (kind == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" is not supported", type);
    }
    return add_step(stage, kind, config, error);
}

bool stage_load(struct tokenizer_stage *stage, enum stage_role role, const json_t *root,
                struct error *error)
{
    const json_t *config = json_object_get(root, roles[role].key);
    if (config == NULL || json_is_null(config)) {
        return true;
    }
    return add_component(stage, role, config, error) || error_prefix(error, "%s", roles[role].key);
}

void stage_free(struct tokenizer_stage *stage)
{
    for (size_t i = 0; i < stage->count; i++) {
        if (stage->steps[i].kind->destroy != NULL) {
            stage->steps[i].kind->destroy(stage->steps[i].state);
        }
    }
    free(stage->steps);
    *stage = (struct tokenizer_stage){0};
}

bool stage_apply(const struct tokenizer_stage *stage, enum text_place place, struct pieces *pieces,
                 struct pieces *spare, struct error *error)
{
    for (size_t i = 0; i < stage->count; i++) {
        const struct step *step = &stage->steps[i];
        pieces_clear(spare);
        if (!step->kind->apply(&(struct step_call){step->state, place, pieces, spare, error})) {
            return false;
        }

        struct pieces result = *spare;
        *spare = *pieces;
        *pieces = result;
    }
    return true;
}
