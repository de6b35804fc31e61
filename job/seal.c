#include "job/seal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/defaults.h"
#include "job/format.h"
#include "job/models/job_target.h"
#include "job/models/models.h"
#include "job/numerics.h"
#include "job/path.h"
#include "job/points/point.h"
#include "job/points/sweep.h"
#include "job/render/chat.h"
#include "job/render/effort.h"
#include "job/render/render.h"
#include "job/variant.h"
#include "proto/framing.h"

static char *describe_job(const struct job_spec *spec, bool has_variants)
{
    json_t *job = json_copy(spec->keys);
    json_object_update(job, spec->settings);

    /* Otherwise the seal says where the job's own model is. */
    if (has_variants && spec->model) {
        char *name = path_settle_model(spec->model);
        json_object_set_new(job, "model", json_string_nocheck(name));
        free(name);
    }

    char *text = json_to_text(job);
    json_decref(job);
    return text;
}

/* `resumed` is the whole job's earlier seal, or NULL. */
static Sheaf__Seal *begin_seal(const struct job_spec *spec, const Sheaf__Seal *resumed)
{
    Sheaf__NumericsClass *numerics = memory_allocate(1, sizeof *numerics);
    sheaf__numerics_class__init(numerics);
    numerics->backend = memory_copy_string(spec->backend);
    numerics->precision = memory_copy_string(spec->precision);
    numerics->has_version = true;
    numerics->version = resumed ? resumed->numerics->version : numerics_current_version(numerics);

    Sheaf__Seal *seal = memory_allocate(1, sizeof *seal);
    sheaf__seal__init(seal);
    seal->numerics = numerics;
    seal->chat = job_chat_create(spec);
    return seal;
}

static void begin_defaults(Sheaf__Seal *seal, const struct job_spec *spec,
                           const Sheaf__Seal *earlier)
{
    if (!earlier && !spec->is_version_1) {
        seal->defaults = defaults_create();
    } else if (earlier && earlier->defaults) {
        seal->defaults = framing_copy(&earlier->defaults->base);
    }

    /* Version 1 parses them without this field. */
    seal->parses_special_tokens = spec->parse_special_tokens && !job_is_version_1(seal);
    seal->has_parses_special_tokens = seal->parses_special_tokens;
}

static bool choose_job_id(Sheaf__Seal *seal, struct error *error)
{
    struct hash random;
    if (getentropy(&random, sizeof random) != 0) {
        return error_set_errno(error, "choosing a job id");
    }
    struct hash_text id = hash_format(random);
    seal->job_id = memory_copy_string(id.digits);
    return true;
}

static bool add_point_models(const struct role_context *context, const Sheaf__Seal *job,
                             const Sheaf__Point *point, struct error *error)
{
    struct settings settings;
    bool ok = point_settings(job, point, &settings, error);
    for (enum lane_model role = 0; ok && role < LANE_MODEL_COUNT; role++) {
        struct model_mention mention = {.name = model_roles_name(&settings, role)};
        if (mention.name && !model_roles_add(context, role, mention, mention.name, error)) {
            ok = error_prefix(error, "%s", model_roles_setting(role));
        }
    }
    settings_free(&settings);
    return ok && model_roles_check_count(context->seal, error);
}

static bool check_point(const struct job_models *models, const Sheaf__Seal *seal,
                        const Sheaf__Point *point, struct error *error)
{
    struct settings settings;
    bool ok = point_settings(seal, point, &settings, error) &&
              effort_check(variant_at(seal, point->variant), &settings, error) &&
              render_check_settings(job_models_variant(models, point->variant), &settings, error);
    settings_free(&settings);
    return ok;
}

static bool blame_point(const Sheaf__Point *point, struct error *error)
{
    return point->swept_json && error_prefix(error, "point %s", point->name);
}

static bool leaves_chat_open(const struct job_spec *spec)
{
    return !spec->asks_for_chat && !spec->forbids_chat;
}

static bool check_chat(const struct job_spec *spec, json_t *templates,
                       const struct chat_evidence *evidence, struct error *error)
{
    bool ok = job_chat_check(spec, evidence, error);

    struct job_spec with_template = *spec;
    json_t *unused = NULL;
    json_object_foreach (templates, with_template.template_text, unused) {
        ok = ok && job_chat_check(&with_template, evidence, error);
    }
    return ok;
}

/* Settles the defaults that depend on the model, unless the job has begun and has its own. */
static bool add_defaults(const struct job_spec *spec, json_t *templates,
                         const struct role_context *context, const struct job_models *models,
                         struct error *error)
{
    Sheaf__Seal *seal = context->seal;
    const json_t *bos = json_object_get(models->tokenizer_config.named_tokens, "bos_token");
    struct chat_turns turns =
        chat_turns_find(models->chat_template, models->tokenizer, json_string_value(bos));
    struct chat_evidence evidence = {.models = models, .turns = &turns};

    const Sheaf__Seal *resumed = role_context_resumed(context);
    bool decides = !resumed && !job_is_version_1(seal);
    bool ok = check_chat(spec, templates, &evidence, error) &&
              (!decides || defaults_add_model(seal->defaults, models, &turns,
                                              &evidence.end_token_closes_turn, error));
    if (leaves_chat_open(spec) && resumed) {
        job_chat_keep_decision(seal->chat, resumed);
    } else if (leaves_chat_open(spec) && decides) {
        job_chat_decide(seal->chat, &evidence);
    }
    if (seal->defaults) {
        defaults_yield_to_job(seal->defaults, spec);
    }

    seal->chat_tokens_hash = memory_copy_string(job_models_hash_tokens(models).digits);
    chat_turns_free(&turns);
    return ok;
}

struct sealing {
    const struct job_spec *spec;
    struct role_context job;
    struct variation variation;
    Sheaf__JobHeader *header;

    struct role_context contexts[JOB_MAX_VARIANTS];
    struct job_models *models; /* of the last variant, or in the end of all */
};

static struct role_context context_for(const struct sealing *sealing, const struct job_spec *spec,
                                       Sheaf__Seal *seal)
{
    struct role_context context = sealing->job;
    context.seal = seal;
    if (variation_is_present(&sealing->variation) ||
        (context.earlier && context.earlier->n_variants > 0)) {
        char *model = path_settle_model(spec->model);
        context = model_roles_for_variant(&context, seal, model, leaves_chat_open(spec));
        context.sealed_so_far = sealing->header->seal ? sealing->header->seal : seal;
        free(model);
    }
    return context;
}

static void attach(Sheaf__JobHeader *header, Sheaf__Seal *variant)
{
    Sheaf__Seal *job = header->seal;
    if (!job) {
        header->seal = variant;
        return;
    }

    size_t capacity = job->n_variants;
    job->variants = memory_grow(job->variants, &capacity, capacity + 1, sizeof(Sheaf__Seal *));
    job->variants[job->n_variants++] = variant;
}

static bool add_variant(struct sealing *sealing, size_t index, struct error *error)
{
    const struct variant_plan *plan = &sealing->variation.variants[index];
    struct job_spec *spec = variation_spec(sealing->spec, plan);
    Sheaf__Seal *seal = begin_seal(spec, role_context_resumed(&sealing->job));
    struct role_context *context = &sealing->contexts[index];
    *context = context_for(sealing, spec, seal);
    begin_defaults(seal, spec, role_context_resumed(context));
    attach(sealing->header, seal);

    job_models_close(sealing->models);
    sealing->models = job_target_seal(context, spec, error)
                          ? job_models_inspect(seal, context->hub, error)
                          : NULL;
    bool ok =
        sealing->models && add_defaults(spec, plan->templates, context, sealing->models, error);
    if (!ok && json_object_get(plan->keys, "model") && !strstr(error->message, spec->model)) {
        error_prefix(error, "model %s", spec->model);
    }
    job_spec_free(spec);
    return ok;
}

static bool add_points(struct sealing *sealing, struct error *error)
{
    Sheaf__JobHeader *header = sealing->header;
    const Sheaf__Seal *seal = header->seal;
    bool ok = sweep_add_points(sealing->spec, &sealing->variation, header, error);
    for (size_t i = 0; ok && i < header->n_points; i++) {
        const Sheaf__Point *point = header->points[i];
        ok = add_point_models(&sealing->contexts[point->variant], seal, point, error) ||
             blame_point(point, error);
    }

    /* The points are checked against their second models and their adapters too. */
    if (ok &&
        (seal->n_variants > 0 || seal->n_models > sealing->models->count || seal->n_adapters > 0)) {
        job_models_close(sealing->models);
        sealing->models = job_models_inspect(seal, sealing->job.hub, error);
        ok = sealing->models != NULL;
    }
    for (size_t i = 0; ok && i < header->n_points; i++) {
        const Sheaf__Point *point = header->points[i];
        ok = check_point(sealing->models, seal, point, error) || blame_point(point, error);
    }
    return ok;
}

static uint32_t format_version_of(const Sheaf__JobHeader *header)
{
    if (job_has_variants(header) || header->seal->plugin) {
        return JOB_FORMAT_VERSION;
    }
    return job_is_version_1(header->seal) ? 1 : JOB_PLAIN_FORMAT_VERSION;
}

Sheaf__JobHeader *job_seal(const struct job_spec *spec, const struct role_context *context,
                           struct error *error)
{
    Sheaf__JobHeader *header = memory_allocate(1, sizeof *header);
    sheaf__job_header__init(header);
    struct sealing sealing = {
        .spec = spec,
        .job = context ? *context : (struct role_context){0},
        .header = header,
    };

    bool ok = variation_read(spec, &sealing.variation, error);
    for (size_t i = 0; ok && i < sealing.variation.count; i++) {
        ok = add_variant(&sealing, i, error);
    }
    if (ok && spec->sealed_plugin) {
        header->seal->plugin = framing_copy(&spec->sealed_plugin->base);
    }
    ok = ok && add_points(&sealing, error) && choose_job_id(header->seal, error);
    job_models_close(sealing.models);
    variation_free(&sealing.variation);
    if (!ok) {
        sheaf__job_header__free_unpacked(header, NULL);
        return NULL;
    }

    header->sheaf_version = memory_copy_string(SHEAF_VERSION);
    header->job_json = describe_job(spec, job_has_variants(header));
    header->has_format_version = true;
    header->format_version = format_version_of(header);
    return header;
}
