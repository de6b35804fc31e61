#include "store/update/earlier_job.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/variant.h"
#include "store/items.h"
#include "store/results.h"

static_assert(JOB_MAX_VARIANTS <= 64, "a set of variants must fit a word");

struct found_row {
    Sheaf__Row *row;
    struct row_points *points;
    bool *has_prompt; /* [points] */
};

struct earlier_job {
    struct database *database;
    Sheaf__JobHeader *header;

    /* For each variant of the edited job, with a raw prompt and with a conversation: a bit for each
     * variant of this one that gives the same results. */
    uint64_t shared_variants[JOB_MAX_VARIANTS][2];

    bool is_indexed;
    struct found_row found[ROW_KEY_COUNT];
};

static bool add_totals(struct earlier_job *job, struct error *error)
{
    struct progress progress = {0};
    bool has_cut = false;
    bool ok = progress_load(job->database, &progress, &has_cut, error);
    progress_stamp_header(&progress, job->header);
    progress_free(&progress);
    return ok;
}

static void compare_variants(struct earlier_job *job, const Sheaf__Seal *edited)
{
    const Sheaf__Seal *seal = job->header->seal;
    for (size_t now = 0; now < variant_count(edited); now++) {
        for (size_t was = 0; was < variant_count(seal); was++) {
            const Sheaf__Seal *before = variant_at(seal, was);
            const Sheaf__Seal *after = variant_at(edited, now);
            uint64_t *shared = job->shared_variants[now];
            shared[false] |= (uint64_t)inputs_share_seal(before, after, false) << was;
            shared[true] |= (uint64_t)inputs_share_seal(before, after, true) << was;
        }
    }
}

struct earlier_job *earlier_job_open(const char *folder, const Sheaf__Seal *edited,
                                     struct error *error)
{
    struct earlier_job *job = memory_allocate(1, sizeof *job);
    job->database = database_open_to_read(folder, error);
    if (job->database && database_begin(job->database, error)) {
        job->header = progress_load_header(job->database, error);
    }

    bool ok = job->header && add_totals(job, error);
    for (size_t key = 0; ok && key < ROW_KEY_COUNT; key++) {
        job->found[key].points = row_points_create(job->header, error);
        job->found[key].has_prompt = memory_allocate(job->header->n_points, sizeof(bool));
        ok = job->found[key].points != NULL;
    }
    if (!ok) {
        earlier_job_close(job);
        return NULL;
    }

    compare_variants(job, edited);
    return job;
}

void earlier_job_close(struct earlier_job *job)
{
    if (!job) {
        return;
    }
    for (size_t key = 0; key < ROW_KEY_COUNT; key++) {
        sheaf__row__free_unpacked(job->found[key].row, NULL);
        row_points_free(job->found[key].points);
        free(job->found[key].has_prompt);
    }
    sheaf__job_header__free_unpacked(job->header, NULL);
    database_close(job->database);
    free(job);
}

const Sheaf__JobHeader *earlier_job_header(const struct earlier_job *job)
{
    return job->header;
}

/* A key only proposes a row, whose inputs are then compared, so 64 bits are enough. */
static uint64_t key_of(const Sheaf__Row *row, enum row_key key)
{
    const char *text = key == ROW_KEY_ID ? row->id : row->settings_json;
    return hash_chain(inputs_hash_row(row), text, text ? strlen(text) : 0).low;
}

static bool add_keys(struct earlier_job *job, const Sheaf__Row *row, struct error *error)
{
    struct query query = query_start(job->database, "INSERT INTO temp.keys VALUES (?, ?, ?)");
    query_bind_number(&query, row->index);
    query_bind_number(&query, key_of(row, ROW_KEY_ID));
    query_bind_number(&query, key_of(row, ROW_KEY_CONTENTS));
    return query_execute(&query, error);
}

static bool has_new_template(const Sheaf__JobHeader *header, size_t id)
{
    return id == 0 || header->points[id]->template_hash != header->points[id - 1]->template_hash;
}

/* A row can be found by its prompt under any template. */
static bool index_row(struct earlier_job *job, uint64_t index, struct error *error)
{
    Sheaf__Row *row = items_get_row(job->database, index, error);
    bool ok = row != NULL;
    for (size_t id = 0; ok && id < job->header->n_points; id++) {
        if (has_new_template(job->header, id)) {
            Sheaf__Row seen = variant_row(row, job->header->points[id]);
            ok = add_keys(job, &seen, error);
        }
    }
    sheaf__row__free_unpacked(row, NULL);
    return ok;
}

/* The table is filled in order and then sorted, which is far quicker than inserting at random. */
static bool index_rows(struct earlier_job *job, struct error *error)
{
    if (!database_run(job->database,
                      "CREATE TEMP TABLE keys (row INTEGER, by_id INTEGER,"
                      "  by_contents INTEGER)",
                      error)) {
        return false;
    }

    bool ok = true;
    struct query query =
        query_start(job->database, "SELECT DISTINCT row FROM results ORDER BY row");
    while (ok && query_next(&query)) {
        ok = index_row(job, query_number(&query, 0), error);
    }

    job->is_indexed = query_end(&query, error) && ok &&
                      database_run(job->database,
                                   "CREATE INDEX temp.keys_by_id ON keys (by_id);"
                                   "CREATE INDEX temp.keys_by_contents ON keys (by_contents)",
                                   error);
    return job->is_indexed;
}

static bool look_up(struct earlier_job *job, const Sheaf__Row *row, enum row_key key,
                    Sheaf__Row **out, struct error *error)
{
    struct query query = query_start(
        job->database, key == ROW_KEY_ID ? "SELECT row FROM temp.keys WHERE by_id = ?"
                                         : "SELECT row FROM temp.keys WHERE by_contents = ?");
    query_bind_number(&query, key_of(row, key));

    bool is_there = query_next(&query);
    uint64_t index = is_there ? query_number(&query, 0) : 0;
    if (!query_end(&query, error)) {
        return false;
    }
    *out = is_there ? items_get_row(job->database, index, error) : NULL;
    return !is_there || *out;
}

static void compare_prompts(const Sheaf__JobHeader *header, struct found_row *found,
                            const Sheaf__Row *row)
{
    struct hash wanted = inputs_hash_row(row);
    bool is_same = false;
    for (size_t id = 0; id < header->n_points; id++) {
        if (has_new_template(header, id)) {
            Sheaf__Row seen = variant_row(found->row, header->points[id]);
            is_same = hash_equal(inputs_hash_row(&seen), wanted);
        }
        found->has_prompt[id] = is_same;
    }
}

bool earlier_job_find_row(struct earlier_job *job, const Sheaf__Row *row, enum row_key key,
                          struct earlier_row *out, struct error *error)
{
    struct found_row *found = &job->found[key];
    sheaf__row__free_unpacked(found->row, NULL);
    found->row = NULL;
    *out = (struct earlier_row){0};
    if ((!job->is_indexed && !index_rows(job, error)) ||
        !look_up(job, row, key, &found->row, error)) {
        return false;
    }

    if (found->row) {
        compare_prompts(job->header, found, row);
        *out = (struct earlier_row){found->row, row_points_of(found->points, found->row),
                                    found->has_prompt};
    }
    return true;
}

bool earlier_job_shares_seal(const struct earlier_job *job, const struct point_inputs *was,
                             const struct point_inputs *now)
{
    uint64_t shared = job->shared_variants[now->variant][now->is_conversation];
    if (!was) {
        return shared != 0;
    }
    return was->is_conversation == now->is_conversation && (shared >> was->variant & 1) != 0;
}

bool earlier_job_get_result(struct earlier_job *job, uint64_t index, uint32_t point_id,
                            uint32_t sample, Sheaf__Result **out, struct error *error)
{
    struct query query = query_start(job->database, "SELECT " RESULTS_COLUMNS " FROM results"
                                                    " WHERE row = ? AND point = ? AND sample = ?");
    query_bind_number(&query, index);
    query_bind_number(&query, point_id);
    query_bind_number(&query, sample);
    *out = query_next(&query) ? results_read(&query, NULL) : NULL;
    return query_end(&query, error);
}
