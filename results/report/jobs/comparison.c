#include "results/report/jobs/comparison.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"

enum {
    MOST_IDS_IN_A_SENTENCE = 3
};

static const struct remarked_rows remarks[ROW_REMARK_COUNT] = {
    [ROW_MISSING] = {.name = "missing", .phrase = "left out, as not every job has the id"},
    [ROW_OTHER_REFERENCE] = {.name = "other_reference",
                             .phrase = "left out, as the references differ"},
    [ROW_MOVED] = {.name = "moved", .phrase = "left out, as the jobs give the id to other rows"},
    [ROW_OTHER_PROMPT] = {.name = "other_prompt", .phrase = "compared, though the prompts differ"},
};

struct comparison *comparison_create(void)
{
    struct comparison *comparison = memory_allocate(1, sizeof *comparison);
    comparison->jobs = json_array();
    comparison->differences = json_object();
    for (size_t i = 0; i < ROW_REMARK_COUNT; i++) {
        comparison->remarks[i] = remarks[i];
        comparison->remarks[i].ids = json_array();
    }
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    if (comparison == NULL) {
        return;
    }

    for (size_t i = 0; i < ROW_REMARK_COUNT; i++) {
        json_decref(comparison->remarks[i].ids);
    }
    json_decref(comparison->differences);
    json_decref(comparison->jobs);
    free(comparison);
}

char *comparison_describe_rows(const struct remarked_rows *rows)
{
    struct buffer text = {0};
    buffer_append_format(&text, "%" PRIu64 " row%s %s: ", rows->count,
                         rows->count == 1 ? " is" : "s are", rows->phrase);

    for (size_t i = 0; i < json_array_size(rows->ids) && i < MOST_IDS_IN_A_SENTENCE; i++) {
        buffer_append_string(&text, i > 0 ? ", " : "");
        json_append(&text, json_array_get(rows->ids, i));
    }
    buffer_append_string(&text, rows->count > MOST_IDS_IN_A_SENTENCE ? ", ..." : "");
    return buffer_take(&text);
}

json_t *comparison_json(const struct comparison *comparison)
{
    json_t *rows = json_pack("{s:I}", "paired", (json_int_t)comparison->paired_rows);
    for (size_t i = 0; i < ROW_REMARK_COUNT; i++) {
        const struct remarked_rows *remark = &comparison->remarks[i];
        json_object_set_new(
            rows, remark->name,
            json_pack("{s:I, s:O}", "count", (json_int_t)remark->count, "ids", remark->ids));
    }
    return json_pack("{s:O, s:O, s:o}", "jobs", comparison->jobs, "differences",
                     comparison->differences, "rows", rows);
}
