#include "store/update/reuse.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "job/row.h"
#include "job/update/match.h"
#include "job/variant.h"
#include "proto/limits.h"
#include "store/update/earlier_job.h"

enum {
    JOB_CURRENT,
    JOB_PREVIOUS,
    JOB_COUNT,
};

/* A point of an earlier row that matches the point at hand. */
struct matching_point {
    uint32_t id;
    const struct point_inputs *inputs;
    enum match match;
};

/* One place to look: the row that one job has under one key. Each is filled when first needed. */
struct candidate {
    bool has_row;
    struct earlier_row row;

    bool has_points;
    struct matching_point *points;
    size_t point_count;
    size_t point_capacity;
};

struct reuse {
    struct earlier_job *jobs[JOB_COUNT]; /* the previous one may be NULL */
    struct candidate candidates[JOB_COUNT][ROW_KEY_COUNT];
    struct match_context context;
    const Sheaf__JobHeader *header;
    struct row_points *points;
    bool retry_failed;

    /* The row and the point at hand. */
    uint64_t index;
    uint32_t point_id;
    const struct point_inputs *inputs; /* [points]; NULL before the first row */
    bool has_other_draws;              /* the point would match but for the row's id */
    bool row_has_moved;

    Sheaf__Result *results[MAX_ITEM_SAMPLES];
    size_t result_count;
    uint64_t moved_rows;
};

/* The previous job only saves work, so an update does not fail for it. */
static void give_up_previous(struct reuse *reuse, const struct error *cause)
{
    log_write(LOG_LEVEL_WARNING, "taking no more results from the previous job: %s",
              cause->message);
    earlier_job_close(reuse->jobs[JOB_PREVIOUS]);
    reuse->jobs[JOB_PREVIOUS] = NULL;
}

static void open_previous(struct reuse *reuse, const char *folder)
{
    struct error cause;
    char *path = memory_format("%s/" PREVIOUS_FOLDER, folder);
    if (file_exists_in(path, DATABASE_FILE)) {
        reuse->jobs[JOB_PREVIOUS] = earlier_job_open(path, reuse->context.seal, &cause);
        if (!reuse->jobs[JOB_PREVIOUS]) {
            give_up_previous(reuse, &cause);
        }
    }
    free(path);
}

struct reuse *reuse_open(const char *folder, const Sheaf__JobHeader *header, bool retry_failed,
                         struct error *error)
{
    struct reuse *reuse = memory_allocate(1, sizeof *reuse);
    reuse->context.seal = header->seal;
    reuse->header = header;
    reuse->retry_failed = retry_failed;
    reuse->points = row_points_create(header, error);
    reuse->jobs[JOB_CURRENT] = reuse->points ? earlier_job_open(folder, header->seal, error) : NULL;
    if (!reuse->jobs[JOB_CURRENT]) {
        reuse_close(reuse);
        return NULL;
    }

    open_previous(reuse, folder);
    return reuse;
}

static void drop_results(struct reuse *reuse)
{
    while (reuse->result_count > 0) {
        sheaf__result__free_unpacked(reuse->results[--reuse->result_count], NULL);
    }
}

void reuse_close(struct reuse *reuse)
{
    if (!reuse) {
        return;
    }
    for (size_t job = 0; job < JOB_COUNT; job++) {
        for (size_t key = 0; key < ROW_KEY_COUNT; key++) {
            free(reuse->candidates[job][key].points);
        }
        earlier_job_close(reuse->jobs[job]);
    }
    drop_results(reuse);
    row_points_free(reuse->points);
    job_models_close(reuse->context.models);
    free(reuse);
}

const Sheaf__JobHeader *reuse_earlier_header(const struct reuse *reuse)
{
    return earlier_job_header(reuse->jobs[JOB_CURRENT]);
}

static void move_to(struct reuse *reuse, const struct stored_item *item)
{
    bool is_same_row = reuse->inputs && reuse->index == item->row->index;
    if (is_same_row && reuse->point_id == item->point_id) {
        return;
    }

    Sheaf__Point *const *points = reuse->header->points;
    bool is_same_prompt = is_same_row && points[reuse->point_id]->template_hash ==
                                             points[item->point_id]->template_hash;
    for (size_t job = 0; job < JOB_COUNT; job++) {
        for (size_t key = 0; key < ROW_KEY_COUNT; key++) {
            reuse->candidates[job][key].has_row &= is_same_prompt;
            reuse->candidates[job][key].has_points = false;
        }
    }
    if (!is_same_row) {
        reuse->inputs = row_points_of(reuse->points, item->row);
        reuse->row_has_moved = false;
    }
    reuse->index = item->row->index;
    reuse->point_id = item->point_id;
    reuse->has_other_draws = false;
}

static bool match_points(struct reuse *reuse, const struct earlier_job *job, const Sheaf__Row *row,
                         struct candidate *candidate, struct error *error)
{
    struct earlier_row earlier = candidate->row;
    size_t count = earlier.row ? earlier_job_header(job)->n_points : 0;
    bool has_same_id = earlier.row && strcmp(earlier.row->id, row->id) == 0;

    candidate->point_count = 0;
    for (uint32_t id = 0; id < count; id++) {
        const struct point_inputs *now = &reuse->inputs[reuse->point_id];
        if (!earlier.has_prompt[id] || !earlier_job_shares_seal(job, &earlier.points[id], now)) {
            continue;
        }

        enum match match = MATCH_NONE;
        if (!match_point(&reuse->context, row, has_same_id, &earlier.points[id], now, &match,
                         error)) {
            return false;
        }

        if (match == MATCH_BUT_FOR_ID) {
            reuse->has_other_draws |= row_has_default_id(earlier.row);
        } else if (match != MATCH_NONE) {
            candidate->points = memory_grow(candidate->points, &candidate->point_capacity,
                                            candidate->point_count + 1, sizeof *candidate->points);
            candidate->points[candidate->point_count++] =
                (struct matching_point){id, &earlier.points[id], match};
        }
    }
    return true;
}

/* A failure's message begins with the row's place. False if it is not the place that was stored. */
static bool move_failure(Sheaf__Error *failure, const Sheaf__Row *was, const Sheaf__Row *now)
{
    struct row_place before = row_place_of(was);
    size_t size = strlen(before.text);
    if (!failure->message || strncmp(failure->message, before.text, size) != 0 ||
        failure->message[size] != ':') {
        return false;
    }

    char *message = memory_format("%s%s", row_place_of(now).text, failure->message + size);
    free(failure->message);
    failure->message = message;
    return true;
}

/* Gathers the item's results from one point of an earlier row: all of them, or none. */
static bool gather(struct reuse *reuse, struct earlier_job *job, const Sheaf__Row *earlier,
                   struct matching_point point, const struct stored_item *item, struct error *error)
{
    for (uint32_t i = 0; i < item->sample_count; i++) {
        Sheaf__Result *result = NULL;
        bool ok = earlier_job_get_result(job, earlier->index, point.id, item->first_sample + i,
                                         &result, error);
        bool holds =
            result &&
            match_holds(point.match, point.inputs, &reuse->inputs[item->point_id], result) &&
            (!result->error ||
             (!reuse->retry_failed && move_failure(result->error, earlier, item->row)));
        if (!ok || !holds) {
            sheaf__result__free_unpacked(result, NULL);
            drop_results(reuse);
            return ok;
        }

        result->index = item->row->index;
        result->point_id = item->point_id;
        reuse->results[reuse->result_count++] = result;
    }
    return true;
}

static bool search_job(struct reuse *reuse, size_t which, const struct stored_item *item,
                       struct error *error)
{
    struct earlier_job *job = reuse->jobs[which];
    if (!job || !earlier_job_shares_seal(job, NULL, &reuse->inputs[item->point_id])) {
        return true;
    }

    Sheaf__Row row = variant_row(item->row, reuse->header->points[item->point_id]);
    for (enum row_key key = 0; key < ROW_KEY_COUNT && reuse->result_count == 0; key++) {
        struct candidate *candidate = &reuse->candidates[which][key];
        if (!candidate->has_row && !earlier_job_find_row(job, &row, key, &candidate->row, error)) {
            return false;
        }
        if (!candidate->has_points && !match_points(reuse, job, &row, candidate, error)) {
            return false;
        }
        candidate->has_row = candidate->has_points = true;

        for (size_t i = 0; i < candidate->point_count && reuse->result_count == 0; i++) {
            if (!gather(reuse, job, candidate->row.row, candidate->points[i], item, error)) {
                return false;
            }
        }
    }
    return true;
}

bool reuse_find(struct reuse *reuse, const struct stored_item *item, Sheaf__Result *const **out,
                struct error *error)
{
    drop_results(reuse);
    move_to(reuse, item);
    if (!search_job(reuse, JOB_CURRENT, item, error)) {
        return false;
    }

    struct error cause;
    if (!search_job(reuse, JOB_PREVIOUS, item, &cause)) {
        give_up_previous(reuse, &cause);
    }

    *out = reuse->result_count > 0 ? reuse->results : NULL;
    if (!*out && reuse->has_other_draws && !reuse->row_has_moved && row_has_default_id(item->row)) {
        reuse->row_has_moved = true;
        reuse->moved_rows++;
    }
    return true;
}

uint64_t reuse_moved_rows(const struct reuse *reuse)
{
    return reuse->moved_rows;
}
