/* What a header asks for: the settings and the amount of work of each (point, row).
 * Immutable, and shared between threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "decoding/settings/settings.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* Item i of a (point, row) gives samples [i * samples_per_item, (i + 1) * samples_per_item). */
struct job_work {
    uint32_t item_count;       /* at least 1 */
    uint32_t samples_per_item; /* 1, except for a search that gives several results at once */
    uint32_t likely_tokens;    /* a guess at what each sample generates */
};

static inline uint32_t job_work_samples(struct job_work work)
{
    return work.item_count * work.samples_per_item;
}

/* Rows of one kind get the same defaults. */
enum row_kind {
    ROW_RAW,
    ROW_CONVERSATION,
    ROW_SCORED,
    ROW_KIND_COUNT,
};

struct job_plan;

/* Copies what it needs from the header. */
struct job_plan *job_plan_create(const Sheaf__JobHeader *header, struct error *error);

/* Loads the code of the job's plug-in, if it has one, from a place as in sealed_plugin.h. Call it
 * before the plan is shared, and only to decode. */
bool job_plan_load_plugin(struct job_plan *plan, const char *place, struct error *error);

/* Accepts NULL. */
void job_plan_free(struct job_plan *plan);

/* Point ids run from 0 to one less than this, and are positions in the header's `points`. The
 * calls below assert that theirs is in range. */
size_t job_plan_point_count(const struct job_plan *plan);

/* The point's variant of the seal, and the row as it is there; see job/variant.h. The other calls
 * take a row in either form. */
size_t job_plan_variant(const struct job_plan *plan, uint32_t point_id);
Sheaf__Row job_plan_row(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row);

/* The same without the prompts of other templates, so it serves for that point alone. */
Sheaf__Row job_plan_lone_row(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row);

enum row_kind job_plan_row_kind(const struct job_plan *plan, uint32_t point_id,
                                const Sheaf__Row *row);

/* The point's settings with the row's overrides and the job's defaults, checked together. A row
 * with a continuation has max_tokens 0, and takes only the records, the adapter and truncate_prompt
 * from its point. On success the caller frees `out` with settings_free. A failure belongs to the
 * row's items alone, and names its line. */
bool job_plan_settings(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row,
                       struct settings *out, struct error *error);

/* Whether the model reads the row through its chat template. */
bool job_plan_is_conversation(const struct job_plan *plan, uint32_t point_id,
                              const Sheaf__Row *row);

/* A setting that the row has its own value for although the point sweeps it, or NULL. Such a row
 * fails at that point. */
const char *job_plan_clash(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row);

/* A bad row gets as many items as it would if it were valid, as far as that is known. */
struct job_work job_plan_work(const struct job_plan *plan, uint32_t point_id,
                              const Sheaf__Row *row);

/* A new object of the settings that differ from their baseline. `n` is left out, so that results
 * stay the same when a job grows by samples, and so are the drafter's, which change no result. */
json_t *job_plan_effective_settings(const struct settings *settings);

/* Replaces a long `choice`, which would be most of what is shown, by its size and hash. */
void job_plan_shorten_settings(json_t *settings);

/* A Result's `settings_json`, for the caller to free: the effective settings, in which a model's
 * name is its model_roles_label. */
char *job_plan_result_settings(const struct job_plan *plan, uint32_t point_id,
                               const Sheaf__Row *row);
