#include "results/report/jobs/job_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/points/point_name.h"
#include "proto/framing.h"
#include "results/report/jobs/description.h"
#include "results/report/jobs/row_pairs.h"

struct job_set {
    struct reader *reader; /* of a lone job; the other members are for several */

    struct row_pairs *pairs;
    struct comparison *comparison;
    Sheaf__JobHeader *header;
    size_t point_capacity;
    struct hash digest;
};

/* The first job's header, with no points and no results. */
static Sheaf__JobHeader *start_header(const Sheaf__JobHeader *first)
{
    Sheaf__Totals totals = SHEAF__TOTALS__INIT;
    Sheaf__JobHeader header = *first;
    header.n_points = 0;
    header.totals = &totals;
    return framing_copy(&header.base);
}

static void add_point(struct job_set *jobs, const Sheaf__Point *own, json_t *job_name)
{
    json_t *swept = json_pack("{s:O}", "job", job_name);
    json_t *own_swept = own->swept_json ? json_loads(own->swept_json, JSON_ALLOW_NUL, NULL) : NULL;
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach (own_swept, axis, value) {
        /* A template may have a variable of that name. */
        json_object_set(swept, strcmp(axis, "job") == 0 ? "{job}" : axis, value);
    }
    json_decref(own_swept);

    Sheaf__JobHeader *header = jobs->header;
    Sheaf__Point point = *own;
    point.id = (uint32_t)header->n_points;
    point.variant = 0; /* the header has only the first job's seal */
    point.name = point_name_make(own->group, swept);
    point.swept_json = json_to_text(swept);

    header->points = (Sheaf__Point **)memory_grow((void *)header->points, &jobs->point_capacity,
                                                  header->n_points + 1, sizeof(Sheaf__Point *));
    header->points[header->n_points++] = framing_copy(&point.base);
    free(point.swept_json);
    free(point.name);
    json_decref(swept);
}

static void add_header(struct job_set *jobs, const Sheaf__JobHeader *header, json_t *name)
{
    if (jobs->header == NULL) {
        jobs->header = start_header(header);
    }
    for (size_t i = 0; i < header->n_points; i++) {
        add_point(jobs, header->points[i], name);
    }

    const Sheaf__Totals *totals = header->totals;
    jobs->header->totals->total += totals->total - totals->done;
    jobs->digest = hash_chain(jobs->digest, totals->digest, strlen(totals->digest));
}

static bool add_jobs(struct job_set *jobs, const char *const *paths, size_t count,
                     struct error *error)
{
    json_t *names = description_name_jobs(paths, count, error);
    json_t *keys = json_array();

    bool ok = names != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        struct reader *reader = reader_open(paths[i], error);
        ok = reader != NULL && row_pairs_add_job(jobs->pairs, reader, error);
        if (ok) {
            const Sheaf__JobHeader *header = reader_header(reader);
            json_t *name = json_array_get(names, i);
            add_header(jobs, header, name);
            json_array_append_new(jobs->comparison->jobs, description_of_job(header, name));
            json_array_append_new(keys, description_of_keys(header));
        }
        reader_close(reader);
    }

    description_find_differences(keys, jobs->comparison->differences);
    json_decref(keys);
    json_decref(names);
    return ok;
}

static bool fail_unpaired(const struct comparison *comparison, struct error *error)
{
    struct buffer reasons = {0};
    for (size_t i = 0; i < ROW_REMARK_COUNT; i++) {
        if (comparison->remarks[i].count > 0) {
            char *sentence = comparison_describe_rows(&comparison->remarks[i]);
            buffer_append_format(&reasons, "; %s", sentence);
            free(sentence);
        }
    }

    error_set(error, ERROR_BAD_INPUT,
              "the jobs have no row in common; rows are paired by id, which is a row's number "
              "unless it has one%s",
              buffer_string(&reasons));
    buffer_free(&reasons);
    return false;
}

static bool pair_jobs(struct job_set *jobs, const char *const *paths, size_t count,
                      struct error *error)
{
    jobs->comparison = comparison_create();
    jobs->pairs = row_pairs_create(error);
    if (jobs->pairs == NULL || !add_jobs(jobs, paths, count, error) ||
        !row_pairs_decide(jobs->pairs, jobs->comparison, jobs->header->totals, error)) {
        return false;
    }

    jobs->header->totals->digest = memory_copy_string(hash_format(jobs->digest).digits);
    jobs->header->seal->row_count = jobs->comparison->paired_rows;
    return jobs->comparison->paired_rows > 0 || fail_unpaired(jobs->comparison, error);
}

struct job_set *job_set_open(const char *const *paths, size_t count, struct error *error)
{
    struct job_set *jobs = memory_allocate(1, sizeof *jobs);
    if (count == 1) {
        jobs->reader = reader_open(paths[0], error);
    }

    bool ok = count == 1 ? jobs->reader != NULL : pair_jobs(jobs, paths, count, error);
    if (!ok) {
        job_set_close(jobs);
        return NULL;
    }
    return jobs;
}

void job_set_close(struct job_set *jobs)
{
    if (jobs == NULL) {
        return;
    }

    sheaf__job_header__free_unpacked(jobs->header, NULL);
    comparison_free(jobs->comparison);
    row_pairs_free(jobs->pairs);
    reader_close(jobs->reader);
    free(jobs);
}

struct comparison *job_set_take_comparison(struct job_set *jobs)
{
    struct comparison *comparison = jobs->comparison;
    jobs->comparison = NULL;
    return comparison;
}

const Sheaf__JobHeader *job_set_header(const struct job_set *jobs)
{
    return jobs->reader ? reader_header(jobs->reader) : jobs->header;
}

bool job_set_next(struct job_set *jobs, const Sheaf__Result **result, struct error *error)
{
    if (jobs->reader) {
        return reader_next(jobs->reader, result, error);
    }

    Sheaf__Result *paired = NULL;
    bool ok = row_pairs_next(jobs->pairs, &paired, error);
    if (paired != NULL) {
        free(paired->point);
        paired->point = memory_copy_string(jobs->header->points[paired->point_id]->name);
    }
    *result = paired;
    return ok;
}

const Sheaf__Row *job_set_row(const struct job_set *jobs)
{
    return jobs->reader ? reader_row(jobs->reader) : row_pairs_row(jobs->pairs);
}

void job_set_rewind(struct job_set *jobs)
{
    if (jobs->reader) {
        reader_rewind(jobs->reader);
    } else {
        row_pairs_rewind(jobs->pairs);
    }
}
