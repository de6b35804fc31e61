#include "store/result_expander.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/models/sealed_model.h"
#include "job/points/point_name.h"
#include "job/render/conversation.h"
#include "job/variant.h"

/* A point's settings for the last row seen, which serve for any row with the same overrides. */
struct known_settings {
    char *overrides_json;
    enum row_kind kind;
    char *settings_json;
};

struct result_expander {
    const Sheaf__JobHeader *header;
    struct job_plan *plan;
    struct known_settings *known; /* [points] */
    const char **model_labels;    /* [variants] */
};

static const char **label_models(const Sheaf__Seal *seal)
{
    json_t *names = json_array();
    for (size_t i = 0; i < variant_count(seal); i++) {
        const char *name = sealed_model_of_job(variant_at(seal, i))->name;
        json_array_append_new(names, json_string_nocheck(name));
    }

    const char **labels = memory_allocate(variant_count(seal), sizeof *labels);
    for (size_t i = 0; i < variant_count(seal); i++) {
        labels[i] = point_name_of_model(sealed_model_of_job(variant_at(seal, i))->name, names);
    }
    json_decref(names);
    return labels;
}

struct result_expander *result_expander_create(const Sheaf__JobHeader *header, struct error *error)
{
    struct job_plan *plan = job_plan_create(header, error);
    if (plan == NULL) {
        return NULL;
    }

    struct result_expander *expander = memory_allocate(1, sizeof *expander);
    expander->header = header;
    expander->plan = plan;
    expander->known = memory_allocate(header->n_points, sizeof *expander->known);
    expander->model_labels = job_has_variants(header) ? label_models(header->seal) : NULL;
    return expander;
}

void result_expander_free(struct result_expander *expander)
{
    if (expander == NULL) {
        return;
    }

    for (size_t i = 0; i < job_plan_point_count(expander->plan); i++) {
        free(expander->known[i].overrides_json);
        free(expander->known[i].settings_json);
    }
    free(expander->known);
    free(expander->model_labels);
    job_plan_free(expander->plan);
    free(expander);
}

const struct job_plan *result_expander_plan(const struct result_expander *expander)
{
    return expander->plan;
}

static char *settings_json(struct result_expander *expander, uint32_t point_id,
                           const Sheaf__Row *row)
{
    struct known_settings *known = &expander->known[point_id];
    const char *overrides = row->settings_json == NULL ? "" : row->settings_json;
    enum row_kind kind = job_plan_row_kind(expander->plan, point_id, row);

    if (known->overrides_json == NULL || known->kind != kind ||
        strcmp(known->overrides_json, overrides) != 0) {
        free(known->overrides_json);
        free(known->settings_json);
        known->overrides_json = memory_copy_string(overrides);
        known->kind = kind;
        known->settings_json = job_plan_result_settings(expander->plan, point_id, row);
    }
    return known->settings_json;
}

Sheaf__Result result_expander_expand(struct result_expander *expander, const Sheaf__Row *row,
                                     const Sheaf__Result *result)
{
    assert(result->point_id < expander->header->n_points);

    const Sheaf__Point *point = expander->header->points[result->point_id];
    Sheaf__Row seen = variant_row(row, point);

    Sheaf__Result whole = *result;
    if (expander->model_labels != NULL) {
        const Sheaf__Seal *seal = variant_at(expander->header->seal, point->variant);
        whole.model = (char *)expander->model_labels[point->variant];
        whole.system = (char *)conversation_added_system(seal, &seen);
    }
    whole.id = row->id;
    whole.point = point->name;
    whole.has_prompt = seen.has_prompt;
    whole.prompt = seen.prompt;
    whole.n_prompt_token_ids = row->n_prompt_token_ids;
    whole.prompt_token_ids = row->prompt_token_ids;
    whole.messages_json = row->messages_json;
    whole.has_negative_prompt = row->has_negative_prompt;
    whole.negative_prompt = row->negative_prompt;
    whole.continuation = row->continuation;
    whole.meta_json = row->meta_json;
    whole.settings_json = settings_json(expander, result->point_id, row);
    return whole;
}

Sheaf__Result result_expander_strip(const Sheaf__Result *result)
{
    Sheaf__Result bare = *result;
    bare.base.n_unknown_fields = 0;
    bare.id = NULL;
    bare.point = NULL;
    bare.model = NULL;
    bare.system = NULL;
    bare.has_prompt = false;
    bare.n_prompt_token_ids = 0;
    bare.messages_json = NULL;
    bare.has_negative_prompt = false;
    bare.continuation = NULL;
    bare.meta_json = NULL;
    bare.settings_json = NULL;
    bare.has_row_details = false;
    bare.has_checksum = false;
    return bare;
}

Sheaf__Result result_expander_set_provenance(const Sheaf__Result *result, bool is_wanted)
{
    static const Sheaf__Provenance no_worker = SHEAF__PROVENANCE__INIT;

    Sheaf__Result changed = *result;
    if (!is_wanted || changed.provenance == NULL) {
        changed.provenance = is_wanted ? (Sheaf__Provenance *)&no_worker : NULL;
    }
    return changed;
}
