#include "job/seal.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/defaults.h"
#include "job/format.h"
#include "job/models/job_target.h"
#include "job/models/models.h"
#include "job/numerics.h"
#include "job/points/point.h"
#include "job/points/sweep.h"
#include "job/render/chat.h"
#include "job/render/effort.h"
#include "job/render/render.h"
#include "proto/framing.h"

static char *describe_job(const struct job_spec *spec)
{
    json_t *job = json_copy(spec->keys);
    json_object_update(job, spec->settings);
    char *text = json_to_text(job);
    json_decref(job);
    return text;
}

static Sheaf__Seal *begin_seal(const struct job_spec *spec, const Sheaf__Seal *earlier)
{
    Sheaf__NumericsClass *numerics = memory_allocate(1, sizeof *numerics);
    sheaf__numerics_class__init(numerics);
    numerics->backend = memory_copy_string(spec->backend);
    numerics->precision = memory_copy_string(spec->precision);
    numerics->has_version = true;
    numerics->version = earlier ? earlier->numerics->version : numerics_current_version(numerics);

    Sheaf__Seal *seal = memory_allocate(1, sizeof *seal);
    sheaf__seal__init(seal);
    seal->numerics = numerics;
    seal->chat = job_chat_create(spec);

    if (!earlier && !spec->is_version_1) {
        seal->defaults = defaults_create();
    } else if (earlier && earlier->defaults) {
        seal->defaults = framing_copy(&earlier->defaults->base);
    }

    /* Version 1 parses them without this field. */
    seal->parses_special_tokens = spec->parse_special_tokens && !job_is_version_1(seal);
    seal->has_parses_special_tokens = seal->parses_special_tokens;
    return seal;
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

static bool add_point_models(const struct role_context *context, const Sheaf__Point *point,
                             struct error *error)
{
    struct settings settings;
    bool ok = point_settings(context->seal, point, &settings, error);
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
              effort_check(seal, &settings, error) &&
              render_check_settings(models, &settings, error);
    settings_free(&settings);
    return ok;
}

static bool blame_point(const Sheaf__Point *point, struct error *error)
{
    return point->swept_json && error_prefix(error, "point %s", point->name);
}

/* Settles the defaults that depend on the model, unless the job has begun and has its own. */
static bool add_defaults(const struct job_spec *spec, const struct role_context *context,
                         const struct job_models *models, struct error *error)
{
    Sheaf__Seal *seal = context->seal;
    const json_t *bos = json_object_get(models->tokenizer_config.named_tokens, "bos_token");
    struct chat_turns turns =
        chat_turns_find(models->chat_template, models->tokenizer, json_string_value(bos));
    struct chat_evidence evidence = {.models = models, .turns = &turns};

    const Sheaf__Seal *resumed = role_context_resumed(context);
    bool decides = !resumed && !job_is_version_1(seal);
    bool ok = job_chat_check(spec, &evidence, error) &&
              (!decides || defaults_add_model(seal->defaults, models, &turns,
                                              &evidence.end_token_closes_turn, error));
    bool leaves_chat_open = !spec->asks_for_chat && !spec->forbids_chat;
    if (leaves_chat_open && resumed) {
        job_chat_keep_decision(seal->chat, resumed);
    } else if (leaves_chat_open && decides) {
        job_chat_decide(seal->chat, &evidence);
    }
    if (seal->defaults) {
        defaults_yield_to_job(seal->defaults, spec);
    }

    seal->chat_tokens_hash = memory_copy_string(job_models_hash_tokens(models).digits);
    chat_turns_free(&turns);
    return ok;
}

static bool add_points(Sheaf__JobHeader *header, const struct job_spec *spec,
                       const struct role_context *context, struct error *error)
{
    Sheaf__Seal *seal = context->seal;
    struct job_models *models = job_models_inspect(seal, context->hub, error);
    bool ok = models && add_defaults(spec, context, models, error) &&
              sweep_add_points(spec, header, error);
    for (size_t i = 0; ok && i < header->n_points; i++) {
        ok = add_point_models(context, header->points[i], error) ||
             blame_point(header->points[i], error);
    }

    /* The points are checked against their second models and their adapters too. */
    if (ok && (seal->n_models > models->count || seal->n_adapters > 0)) {
        job_models_close(models);
        models = job_models_inspect(seal, context->hub, error);
        ok = models != NULL;
    }
    for (size_t i = 0; ok && i < header->n_points; i++) {
        const Sheaf__Point *point = header->points[i];
        ok = check_point(models, seal, point, error) || blame_point(point, error);
    }
    job_models_close(models);
    return ok;
}

Sheaf__JobHeader *job_seal(const struct job_spec *spec, const struct role_context *context,
                           struct error *error)
{
    struct role_context roles = context ? *context : (struct role_context){0};
    Sheaf__JobHeader *header = memory_allocate(1, sizeof *header);
    sheaf__job_header__init(header);
    header->sheaf_version = memory_copy_string(SHEAF_VERSION);
    header->job_json = describe_job(spec);
    header->seal = begin_seal(spec, role_context_resumed(&roles));
    header->has_format_version = true;
    header->format_version = job_is_version_1(header->seal) ? 1 : JOB_PLAIN_FORMAT_VERSION;
    if (spec->sealed_plugin) {
        header->seal->plugin = framing_copy(&spec->sealed_plugin->base);
        header->format_version = JOB_FORMAT_VERSION;
    }

    roles.seal = header->seal;
    struct job_spec settled = *spec;
    settled.settings = job_target_seal(&roles, spec, error);
    bool ok = settled.settings && add_points(header, &settled, &roles, error) &&
              choose_job_id(header->seal, error);

    json_decref(settled.settings);
    if (!ok) {
        sheaf__job_header__free_unpacked(header, NULL);
        return NULL;
    }
    return header;
}
