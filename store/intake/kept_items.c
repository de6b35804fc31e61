#include "store/intake/kept_items.h"

#include <stdlib.h>

static bool store_item(struct kept_items *items, const struct stored_item *item,
                       Sheaf__Result *const *results, struct error *error)
{
    result_batch_clear(&items->batch);
    for (uint32_t i = 0; i < item->sample_count; i++) {
        result_batch_add(&items->batch, items->expander, item->row, item->number, results[i]);
    }
    return results_store(items->database, &items->batch, items->progress, error);
}

/* Gives the items that were just stored the numbers that they were stored under. */
static bool number_kept(struct kept_items *items, const Sheaf__Row *row, struct error *error)
{
    for (size_t first = 0; first < items->kept.count; first += SPAN_MAX_RUNS) {
        struct item_layout layout;
        if (!items_put_layout(items->database, &items->kept, first, &layout, error) ||
            !items_append(items->database, row->index, layout, items->progress, error)) {
            return false;
        }
    }
    return true;
}

static bool take_item(struct kept_items *items, struct stored_item *item, struct item_runs *missing,
                      struct error *error)
{
    Sheaf__Result *const *results = NULL;
    if (!reuse_find(items->reuse, item, &results, error) ||
        (results && items->database && !store_item(items, item, results, error))) {
        return false;
    }

    struct item_run run = {item->point_id, item->first_sample, 1, item->sample_count};
    item_runs_add(results ? &items->kept : missing, run);
    if (results) {
        items->result_count += item->sample_count;
        item->number++;
    }
    return true;
}

bool kept_items_take(struct kept_items *items, const Sheaf__Row *row,
                     const struct item_runs *wanted, struct item_runs *missing, struct error *error)
{
    struct stored_item item = {.number = items->progress->item_count, .row = row};
    items->kept.count = 0;

    for (const struct item_run *run = wanted->runs; run < wanted->runs + wanted->count; run++) {
        item.point_id = run->point_id;
        item.sample_count = run->samples_per_item;
        for (uint32_t i = 0; i < run->item_count; i++) {
            item.first_sample = run->first_sample + i * run->samples_per_item;
            if (!take_item(items, &item, missing, error)) {
                return false;
            }
        }
    }
    return !items->database || number_kept(items, row, error);
}

void kept_items_free(struct kept_items *items)
{
    reuse_close(items->reuse);
    free(items->kept.runs);
    result_batch_free(&items->batch);
}
