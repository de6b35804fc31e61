/* What holds at one point of a sweep that varies more than settings.
 *
 * Each combination of model, system message and chat has a whole seal, called a variant, and each
 * row has a prompt for each template. So whatever takes a seal and a row serves a point when it is
 * given that point's. For any other job these calls return the job's own seal, and the row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "row.pb-c.h"
#include "sheaf.pb-c.h"

enum {
    JOB_MAX_VARIANTS = 64,
    JOB_MAX_TEMPLATES = 256,
};

static inline bool job_has_variants(const Sheaf__JobHeader *header)
{
    return header->n_points > 0 && header->points[0]->has_variant;
}

static inline size_t variant_count(const Sheaf__Seal *seal)
{
    return 1 + seal->n_variants;
}

/* The job's seal is variant 0, and owns the others. */
Sheaf__Seal *variant_at(const Sheaf__Seal *seal, size_t index);

/* The variant that has the same model and asks the same of chat, or NULL. `chat` need not be
 * decided yet; if it is NULL, the model alone counts. */
const Sheaf__Seal *variant_find(const Sheaf__Seal *seal, const char *model, const Sheaf__Chat *chat,
                                bool leaves_chat_open);

/* What the job's `model` names: each of the sweep's once, between commas. For the caller to free.
 */
char *variant_list_models(const Sheaf__Seal *seal);

uint64_t variant_template_hash(const char *template_text);

/* The row with the point's prompt, or without one if it has a fault there. It borrows from `row`,
 * and may itself be given for another point. */
Sheaf__Row variant_row(const Sheaf__Row *row, const Sheaf__Point *point);

/* Why the point's template makes no prompt of the row, or NULL. */
const char *variant_row_fault(const Sheaf__Row *row, const Sheaf__Point *point);
