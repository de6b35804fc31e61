#include "job/resume_check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/format.h"
#include "job/models/model_roles.h"
#include "job/plugin/sealed_plugin.h"
#include "job/points/point.h"
#include "job/points/point_match.h"
#include "job/render/chat.h"
#include "job/row.h"
#include "job/variant.h"
#include "proto/framing.h"

/* Each compare_* adds a phrase to `changes` for every change that is not allowed. */

static struct buffer *next_phrase(struct buffer *changes)
{
    if (changes->size > 0) {
        buffer_append_string(changes, "; ");
    }
    return changes;
}

static const char *or_none(const char *text)
{
    return text ? text : "none";
}

static void compare_text(const char *what, const char *was, const char *now, struct buffer *changes)
{
    if (strcmp(or_none(was), or_none(now)) != 0) {
        buffer_append_format(next_phrase(changes), "%s was %s and is now %s", what, or_none(was),
                             or_none(now));
    }
}

static void compare_number(const char *what, uint64_t was, uint64_t now, struct buffer *changes)
{
    if (was != now) {
        buffer_append_format(next_phrase(changes), "%s was %" PRIu64 " and is now %" PRIu64, what,
                             was, now);
    }
}

static void compare_model(const char *what, const char *kind, const Sheaf__SealedModel *was,
                          const Sheaf__SealedModel *now, struct buffer *changes)
{
    if (strcmp(or_none(was->fingerprint), or_none(now->fingerprint)) == 0) {
        return;
    }

    if (strcmp(or_none(was->name), or_none(now->name)) != 0) {
        compare_text(what, was->name, now->name, changes);
    } else {
        buffer_append_format(next_phrase(changes), "the files of the %s %s have changed", kind,
                             or_none(was->name));
    }
    if (was->commit) {
        buffer_append_format(changes, " (the job began at revision %s)", was->commit);
    }
}

static void describe_plugin_change(const Sheaf__SealedPlugin *was, const Sheaf__SealedPlugin *now,
                                   struct buffer *changes)
{
    if (was && now) {
        buffer_append_format(
            next_phrase(changes),
            "the plug-in %s is not the file that it began with, whose SHA-256 is %s", now->name,
            or_none(was->sha256));
    } else {
        compare_text("the plug-in", was ? was->name : NULL, now ? now->name : NULL, changes);
    }
}

static void compare_seals(const Sheaf__Seal *was, const Sheaf__Seal *now, struct buffer *changes)
{
    compare_text("backend", was->numerics->backend, now->numerics->backend, changes);
    compare_text("precision", was->numerics->precision, now->numerics->precision, changes);
    compare_number("Sheaf's numerics version", was->numerics->version, now->numerics->version,
                   changes);

    if (was->n_models > 0 && now->n_models > 0) {
        compare_model("the model", "model", was->models[JOB_TARGET_MODEL],
                      now->models[JOB_TARGET_MODEL], changes);
    }

    if (strcmp(sealed_model_followed_fingerprint(was), sealed_model_followed_fingerprint(now)) !=
        0) {
        buffer_append_string(next_phrase(changes),
                             "the adapter that gives its tokenizer and chat template has changed");
    }

    compare_text("parse_special_tokens", was->parses_special_tokens ? "on" : "off",
                 now->parses_special_tokens ? "on" : "off", changes);
    if (job_is_version_1(was) != job_is_version_1(now)) {
        buffer_append_string(next_phrase(changes), "it began with another release's defaults");
    }

    const char *chat_change = job_chat_change(was, now);
    if (chat_change) {
        buffer_append_string(next_phrase(changes), chat_change);
    }
}

/* One point of one header. */
struct side {
    const Sheaf__Seal *job;
    const Sheaf__Seal *seal; /* the point's variant */
    const Sheaf__Point *point;
    struct settings settings;
};

static struct side side_of(const Sheaf__JobHeader *header, size_t id)
{
    const Sheaf__Point *point = header->points[id];
    return (struct side){
        .job = header->seal, .seal = variant_at(header->seal, point->variant), .point = point};
}

static void compare_role(const struct side *was, const struct side *now, enum lane_model role,
                         struct buffer *changes)
{
    const char *setting = model_roles_setting(role);
    const char *was_name = model_roles_name(&was->settings, role);
    const char *now_name = model_roles_name(&now->settings, role);
    const Sheaf__SealedModel *was_model =
        model_roles_sealed(was->seal, (struct model_mention){.name = was_name});
    const Sheaf__SealedModel *now_model =
        model_roles_sealed(now->seal, (struct model_mention){.name = now_name});

    if (!was_model || !now_model) {
        compare_text(setting, was_name, now_name, changes);
    } else if (role != LANE_DRAFT &&
               strcmp(model_roles_label(was_name), model_roles_label(now_name)) != 0) {
        /* The stored results show this name. */
        compare_text(setting, model_roles_label(was_name), model_roles_label(now_name), changes);
    } else {
        compare_model(setting, role == LANE_TARGET ? "adapter" : "model", was_model, now_model,
                      changes);
    }
}

static void compare_limit(uint64_t row_count, const char *job_json, struct buffer *changes)
{
    json_t *job = job_json ? json_loads(job_json, JSON_ALLOW_NUL, NULL) : NULL;
    const json_t *limit = json_object_get(job, "limit");
    if (limit && (uint64_t)json_integer_value(limit) < row_count) {
        buffer_append_format(next_phrase(changes),
                             "limit is now %lld, but the job has %" PRIu64 " rows",
                             json_integer_value(limit), row_count);
    }
    json_decref(job);
}

static void compare_settings(const struct settings *was, const struct settings *now,
                             struct buffer *changes)
{
    json_t *was_values = settings_resolved_json(was);
    json_t *now_values = settings_resolved_json(now);

    if (now->n > was->n) {
        json_object_del(was_values, "n");
    }

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (was_values, name, value) {
        if (model_roles_is_setting(name)) {
            continue;
        }
        char *was_text = json_to_text(value);
        const json_t *now_value = json_object_get(now_values, name);
        char *now_text = now_value ? json_to_text(now_value) : NULL;
        compare_text(name, was_text, now_text, changes);
        free(was_text);
        free(now_text);
    }
    json_decref(was_values);
    json_decref(now_values);
}

static bool compare_point(struct side *was, struct side *now, struct resume_check *check,
                          struct buffer *changes, struct error *error)
{
    bool ok = point_settings(was->job, was->point, &was->settings, error) &&
              point_settings(now->job, now->point, &now->settings, error);
    if (ok) {
        check->new_names |= strcmp(was->point->name, now->point->name) != 0;
        check->may_change_rows |= check->new_names || strcmp(or_none(was->point->settings_json),
                                                             now->point->settings_json) != 0;
        compare_settings(&was->settings, &now->settings, changes);
        for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
            compare_role(was, now, role, changes);
        }
    }
    settings_free(&was->settings);
    settings_free(&now->settings);
    return ok;
}

static bool has_sampling(const Sheaf__Seal *seal)
{
    return seal->defaults && seal->defaults->sampling_json;
}

static bool reads_rows_alike(const Sheaf__Seal *was, const Sheaf__Seal *now)
{
    bool was_automatic = was->chat && was->chat->is_automatic;
    bool is_automatic = now->chat && now->chat->is_automatic;
    return was_automatic == is_automatic && has_sampling(was) == has_sampling(now);
}

/* Their seals are then compared point by point. */
static bool has_variants(const Sheaf__JobHeader *was, const Sheaf__JobHeader *now)
{
    return job_has_variants(was) || job_has_variants(now);
}

static bool compare_points(const Sheaf__JobHeader *was, Sheaf__JobHeader *now,
                           struct resume_check *check, struct buffer *changes, struct error *error)
{
    const char *lost = NULL;
    if (!point_match(was, now, &lost, error)) {
        return false;
    }
    if (lost) {
        buffer_append_format(next_phrase(changes),
                             "it had the point %s, and no point has that name or its settings now",
                             lost);
        if (has_sampling(was->seal) && !has_sampling(now->seal)) {
            buffer_append_format(changes,
                                 " (it had the model's sampling, %s, which a temperature, a filter "
                                 "or a search displaces)",
                                 was->seal->defaults->sampling_json);
        }
        return true;
    }

    /* One change to the job is a change to most points, so the first stands for all. */
    size_t size_before = changes->size;
    for (size_t i = 0; changes->size == size_before && i < was->n_points; i++) {
        struct side was_side = side_of(was, i);
        struct side now_side = side_of(now, i);
        if (has_variants(was, now)) {
            compare_seals(was_side.seal, now_side.seal, changes);
            check->may_change_rows |= !reads_rows_alike(was_side.seal, now_side.seal);
        }
        if (!point_match_templates(was, now, i)) {
            buffer_append_string(next_phrase(changes), "template is not what it was");
        }
        if (!compare_point(&was_side, &now_side, check, changes, error)) {
            return false;
        }
        if (changes->size > size_before && now->n_points > 1) {
            buffer_append_format(changes, " at the point %s", now->points[i]->name);
        }
    }
    return true;
}

static bool compare_headers(const Sheaf__JobHeader *stored, Sheaf__JobHeader *fresh,
                            struct resume_check *out, struct buffer *changes, struct error *error)
{
    *out = (struct resume_check){0};
    if (!stored->seal || !stored->seal->job_id || !stored->seal->numerics) {
        return error_set(error, ERROR_BAD_INPUT, "the stored job's header has no seal");
    }

    if (!has_variants(stored, fresh)) {
        compare_seals(stored->seal, fresh->seal, changes);
        out->may_change_rows = !reads_rows_alike(stored->seal, fresh->seal);
    }
    compare_limit(stored->seal->row_count, fresh->job_json, changes);

    /* The points of different plug-ins do not have the same settings to compare. */
    if (strcmp(sealed_plugin_hash(stored->seal), sealed_plugin_hash(fresh->seal)) != 0) {
        describe_plugin_change(stored->seal->plugin, fresh->seal->plugin, changes);
        return true;
    }
    return compare_points(stored, fresh, out, changes, error);
}

char *resume_check_describe(const Sheaf__JobHeader *stored, const Sheaf__JobHeader *fresh)
{
    struct error error;
    struct resume_check check;
    struct buffer changes = {0};
    Sheaf__JobHeader *copy = framing_copy(&fresh->base);
    if (!compare_headers(stored, copy, &check, &changes, &error)) {
        buffer_append_string(next_phrase(&changes), error.message);
    }
    sheaf__job_header__free_unpacked(copy, NULL);
    return changes.size > 0 ? buffer_take(&changes) : NULL;
}

bool resume_check_accept(const Sheaf__JobHeader *stored, Sheaf__JobHeader *fresh,
                         struct resume_check *out, struct error *error)
{
    struct buffer changes = {0};
    bool ok = compare_headers(stored, fresh, out, &changes, error);
    if (ok && changes.size > 0) {
        ok = error_set(error, ERROR_BAD_INPUT,
                       "the job has changed since it began: %s. " RESUME_ADVICE, changes.data);
    }
    buffer_free(&changes);

    if (ok) {
        free(fresh->seal->job_id);
        fresh->seal->job_id = memory_copy_string(stored->seal->job_id);
    }
    return ok;
}

static bool can_run(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row,
                    struct error *error)
{
    struct settings settings;
    bool ok = job_plan_settings(plan, point_id, row, &settings, error);
    settings_free(&settings);
    return ok;
}

static bool check_same_settings(const struct job_plan *stored, const struct job_plan *fresh,
                                uint32_t point_id, const Sheaf__Row *row, struct error *error)
{
    char *was = job_plan_result_settings(stored, point_id, row);
    char *now = job_plan_result_settings(fresh, point_id, row);
    bool ok = strcmp(was, now) == 0 ||
              error_set(error, ERROR_BAD_INPUT,
                        "%s had the settings %s, and would now have %s. " RESUME_ADVICE,
                        row_place_of(row).text, was, now);
    free(was);
    free(now);
    return ok;
}

bool resume_check_row(const struct job_plan *stored, const struct job_plan *fresh,
                      const Sheaf__Row *row, struct error *error)
{
    for (uint32_t id = 0; id < job_plan_point_count(stored); id++) {
        bool was_conversation = job_plan_is_conversation(stored, id, row);
        if (was_conversation != job_plan_is_conversation(fresh, id, row)) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s was read %s chat, and now would not be. " RESUME_ADVICE,
                             row_place_of(row).text, was_conversation ? "with" : "without");
        }
    }

    for (uint32_t id = 0; !row->error && id < job_plan_point_count(stored); id++) {
        const char *was = job_plan_clash(stored, id, row);
        const char *now = job_plan_clash(fresh, id, row);
        if (strcmp(or_none(was), or_none(now)) != 0) {
            return error_set(
                error, ERROR_BAD_INPUT,
                "%s has its own %s, so the job cannot %s to sweep that. " RESUME_ADVICE,
                row_place_of(row).text, now ? now : was, now ? "begin" : "cease");
        }

        struct error cause;
        struct error ignored;
        if (row->settings_json && !can_run(fresh, id, row, &cause) &&
            can_run(stored, id, row, &ignored)) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s; so the job cannot grow that way. " RESUME_ADVICE, cause.message);
        }
        if (!check_same_settings(stored, fresh, id, row, error)) {
            return false;
        }
    }
    return true;
}
