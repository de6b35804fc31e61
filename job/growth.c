#include "job/growth.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/point.h"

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

static void compare_model(const Sheaf__SealedModel *was, const Sheaf__SealedModel *now,
                          struct buffer *changes)
{
    if (strcmp(or_none(was->fingerprint), or_none(now->fingerprint)) == 0) {
        return;
    }

    if (strcmp(or_none(was->name), or_none(now->name)) != 0) {
        compare_text("the model", was->name, now->name, changes);
    } else {
        buffer_append_format(next_phrase(changes), "the files of the model %s have changed",
                             or_none(was->name));
    }
    if (was->commit) {
        buffer_append_format(changes, " (the job began at revision %s)", was->commit);
    }
}

static void compare_seals(const Sheaf__Seal *was, const Sheaf__Seal *now, struct buffer *changes)
{
    compare_text("backend", was->numerics->backend, now->numerics->backend, changes);
    compare_text("precision", was->numerics->precision, now->numerics->precision, changes);
    compare_number("Sheaf's numerics version", was->numerics->version, now->numerics->version,
                   changes);

    compare_number("the number of models", was->n_models, now->n_models, changes);
    for (size_t i = 0; i < was->n_models && i < now->n_models; i++) {
        compare_model(was->models[i], now->models[i], changes);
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
                             struct job_growth *growth, struct buffer *changes)
{
    json_t *was_values = settings_resolved_json(was);
    json_t *now_values = settings_resolved_json(now);

    /* A search that ranks its results cannot add more without running again. */
    if (now->n > was->n && settings_samples_per_item(was) == settings_samples_per_item(now)) {
        growth->more_samples = true;
        json_object_del(was_values, "n");
    }

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (was_values, name, value) {
        char *was_text = json_to_text(value);
        char *now_text = json_to_text(json_object_get(now_values, name));
        compare_text(name, was_text, now_text, changes);
        free(was_text);
        free(now_text);
    }
    json_decref(was_values);
    json_decref(now_values);
}

static bool compare_point(const Sheaf__Point *was, const Sheaf__Point *now,
                          struct job_growth *growth, struct buffer *changes, struct error *error)
{
    struct settings was_settings = {0};
    struct settings now_settings = {0};
    bool ok =
        point_settings(was, &was_settings, error) && point_settings(now, &now_settings, error);
    if (ok) {
        compare_text("a point's name", was->name, now->name, changes);
        compare_settings(&was_settings, &now_settings, growth, changes);
    }
    settings_free(&was_settings);
    settings_free(&now_settings);
    return ok;
}

static bool compare_points(const Sheaf__JobHeader *was, const Sheaf__JobHeader *now,
                           struct job_growth *growth, struct buffer *changes, struct error *error)
{
    if (now->n_points < was->n_points) {
        compare_number("the number of points", was->n_points, now->n_points, changes);
        return true;
    }

    growth->more_points = now->n_points > was->n_points;
    for (size_t i = 0; i < was->n_points; i++) {
        if (!compare_point(was->points[i], now->points[i], growth, changes, error)) {
            return false;
        }
    }
    return true;
}

bool job_growth_accept(const Sheaf__JobHeader *stored, Sheaf__JobHeader *fresh,
                       struct job_growth *out, struct error *error)
{
    *out = (struct job_growth){0};
    if (!stored->seal || !stored->seal->job_id || !stored->seal->numerics) {
        return error_set(error, ERROR_BAD_INPUT, "the stored job's header has no seal");
    }

    struct buffer changes = {0};
    compare_number("the format version", stored->format_version, fresh->format_version, &changes);
    compare_seals(stored->seal, fresh->seal, &changes);
    compare_limit(stored->seal->row_count, fresh->job_json, &changes);
    bool ok = compare_points(stored, fresh, out, &changes, error);

    if (ok && changes.size > 0) {
        ok = error_set(error, ERROR_BAD_INPUT,
                       "the job has changed since it began: %s. Undo that, or choose another --out",
                       changes.data);
    }
    buffer_free(&changes);

    if (ok) {
        free(fresh->seal->job_id);
        fresh->seal->job_id = memory_copy_string(stored->seal->job_id);
    }
    return ok;
}
