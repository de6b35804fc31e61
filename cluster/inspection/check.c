#include "cluster/inspection/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "engine/dry_run.h"
#include "job/plan.h"
#include "job/variant.h"
#include "store/intake/intake.h"

enum {
    LISTED_FAILURES = 10,

    /* Sizes on disk. An output is stored twice, in job.db and in results.pb. */
    FOLDER_BYTES = 64 << 10,
    ROW_BYTES = 64,         /* beside its contents: its hash and its items */
    RESULT_BYTES = 256,     /* its counts, provenance, hash and index */
    TOKEN_BYTES = 8,        /* an id, and its share of the text */
    LOGPROB_BYTES = 4,      /* a float */
    ALTERNATIVE_BYTES = 16, /* an id, a text and a float */
    DATABASE_PERCENT = 125, /* pages are not full */
};

/* Doubles, as `n` and `max_tokens` may make them pass any integer. */
struct counts {
    double items;
    double results;
    double failed;
    double prompt_tokens;
    double most_completion_tokens;
};

struct checker {
    const Sheaf__JobHeader *header;
    const struct check_options *options;
    struct job_plan *plan;
    struct intake *intake;
    struct engine_dry_run *engine;

    struct counts *points;
    uint64_t rows;
    uint64_t failed_rows;
    json_t *failures;
    json_t *prompts;
    size_t shown_rows;
    size_t longest_prompt_tokens;
    double disk_bytes;
};

static json_t *text_json(const char *text)
{
    struct buffer valid = {0};
    utf8_append_repaired(&valid, text, strlen(text));
    json_t *value = json_string(buffer_string(&valid));
    buffer_free(&valid);
    return value;
}

static json_t *count_json(double count)
{
    return count < 0x1p63 ? json_integer((json_int_t)count) : json_real(count);
}

/* `point` is NULL when the row itself is bad. */
static void note_failed_row(struct checker *checker, const Sheaf__Row *row, const char *point,
                            const char *code, const char *message)
{
    if (checker->failed_rows++ < LISTED_FAILURES) {
        json_array_append_new(checker->failures,
                              json_pack("{ss* sI so ss? ss so}", "file", row->file, "line",
                                        (json_int_t)row->line, "id", text_json(row->id), "point",
                                        point, "code", code, "message", text_json(message)));
    }
}

static size_t record_bytes(size_t count)
{
    return count > 0 ? LOGPROB_BYTES + (count - 1) * ALTERNATIVE_BYTES : 0;
}

static double output_bytes(const struct dry_run_item *item)
{
    size_t token_bytes = TOKEN_BYTES + record_bytes(item->records_per_token);
    size_t prompt_bytes = item->prompt_tokens * record_bytes(item->records_per_prompt_token);
    return (double)(item->most_output_tokens * token_bytes + prompt_bytes);
}

/* False, with the cause, if the row's items under the point will fail. */
static bool add_items(struct checker *checker, const Sheaf__Row *row, uint32_t point_id,
                      struct error *cause)
{
    struct job_work work = job_plan_work(checker->plan, point_id, row);
    struct dry_run_item item = {0};
    bool will_run = !row->error && engine_dry_run_try(checker->engine, row, point_id,
                                                      work.item_count, &item, cause);

    double results = job_work_samples(work);
    struct counts *counts = &checker->points[point_id];
    counts->items += work.item_count;
    counts->results += results;
    counts->failed += will_run ? 0 : results;
    counts->prompt_tokens += results * (double)item.prompt_tokens;
    counts->most_completion_tokens += results * (double)item.most_output_tokens;
    checker->longest_prompt_tokens = size_max(checker->longest_prompt_tokens, item.prompt_tokens);

    /* Each result in results.pb repeats what went in. */
    const Sheaf__Point *point = checker->header->points[point_id];
    Sheaf__Row seen = variant_row(row, point);
    seen.n_prompts = 0;
    size_t input_bytes =
        sheaf__row__get_packed_size(&seen) + strlen(point->name) + strlen(point->settings_json);
    checker->disk_bytes += results * (RESULT_BYTES + (double)input_bytes +
                                      output_bytes(&item) * (100 + DATABASE_PERCENT) / 100);
    return will_run;
}

static json_t *describe_prompt(const struct checker *checker, const Sheaf__Row *row,
                               uint32_t point_id, const struct dry_run_prompt *prompt)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < prompt->tokens.count; i++) {
        json_array_append_new(ids, json_integer(prompt->tokens.ids[i]));
    }

    json_t *out = json_pack("{so ss* sI}", "id", text_json(row->id), "file", row->file, "line",
                            (json_int_t)row->line);
    if (job_has_variants(checker->header)) {
        json_object_set_new(out, "point", text_json(checker->header->points[point_id]->name));
    }
    json_object_set_new(out, "chat",
                        json_boolean(job_plan_is_conversation(checker->plan, point_id, row)));
    json_object_set_new(out, "text", json_stringn(buffer_string(&prompt->text), prompt->text.size));
    json_object_set_new(out, "token_ids", ids);
    json_object_set_new(out, "plain_spellings", json_integer((json_int_t)prompt->plain_spellings));
    return out;
}

/* The row as the model gets it at a point, unless it fails there. */
static void note_prompt(struct checker *checker, const Sheaf__Row *row, uint32_t point_id)
{
    struct error ignored;
    struct dry_run_prompt prompt = {0};
    if (!row->error && engine_dry_run_render(checker->engine, row, point_id, &prompt, &ignored)) {
        json_array_append_new(checker->prompts, describe_prompt(checker, row, point_id, &prompt));
    }
    buffer_free(&prompt.text);
    token_list_free(&prompt.tokens);
}

static bool is_first_with_its_prompt(const Sheaf__JobHeader *header, uint32_t point_id)
{
    const Sheaf__Point *point = header->points[point_id];
    for (uint32_t id = 0; id < point_id; id++) {
        const Sheaf__Point *earlier = header->points[id];
        if (earlier->variant == point->variant && earlier->template_hash == point->template_hash) {
            return false;
        }
    }
    return true;
}

static void note_prompts(struct checker *checker, const Sheaf__Row *row)
{
    size_t count_before = json_array_size(checker->prompts);
    for (uint32_t id = 0; id < checker->header->n_points; id++) {
        if (is_first_with_its_prompt(checker->header, id)) {
            note_prompt(checker, row, id);
        }
    }
    checker->shown_rows += json_array_size(checker->prompts) > count_before;
}

static void add_row(struct checker *checker, const Sheaf__Row *row)
{
    checker->rows++;
    if (checker->shown_rows < checker->options->shown_prompts) {
        note_prompts(checker, row);
    }
    checker->disk_bytes +=
        (double)(ROW_BYTES + sheaf__row__get_packed_size(row)) * DATABASE_PERCENT / 100;

    bool has_failed = row->error != NULL;
    if (has_failed) {
        note_failed_row(checker, row, NULL, row->error->code, row->error->message);
    }

    for (uint32_t id = 0; id < checker->header->n_points; id++) {
        struct error cause;
        if (!add_items(checker, row, id, &cause) && !has_failed) {
            has_failed = true;
            note_failed_row(checker, row, checker->header->points[id]->name,
                            error_code_name(cause.code), cause.message);
        }
    }
}

static bool add_rows(struct checker *checker, struct job_input *input, struct error *error)
{
    for (const Sheaf__Row *row; job_input_next_row(input, &row, error);) {
        if (!row) {
            return intake_seal(checker->intake, error);
        }

        if (!intake_add(checker->intake, row, error) ||
            !engine_dry_run_refresh(checker->engine, error)) {
            return false;
        }
        add_row(checker, intake_last_row(checker->intake));
    }
    return false;
}

static void set_counts(json_t *object, struct counts counts)
{
    json_object_set_new(object, "items", count_json(counts.items));
    json_object_set_new(object, "results", count_json(counts.results));
    json_object_set_new(object, "failed", count_json(counts.failed));
    json_object_set_new(object, "prompt_tokens", count_json(counts.prompt_tokens));
    json_object_set_new(object, "most_completion_tokens",
                        count_json(counts.most_completion_tokens));
}

static json_t *describe_points(const struct checker *checker, struct counts *sum)
{
    json_t *points = json_array();
    for (size_t i = 0; i < checker->header->n_points; i++) {
        const Sheaf__Point *point = checker->header->points[i];
        struct counts counts = checker->points[i];
        json_t *object = json_pack("{ss so}", "name", point->name, "settings",
                                   json_loads(point->settings_json, JSON_ALLOW_NUL, NULL));
        set_counts(object, counts);
        json_array_append_new(points, object);

        sum->items += counts.items;
        sum->results += counts.results;
        sum->failed += counts.failed;
        sum->prompt_tokens += counts.prompt_tokens;
        sum->most_completion_tokens += counts.most_completion_tokens;
    }
    return points;
}

static json_t *describe(const struct checker *checker)
{
    struct counts sum = {0};
    json_t *out = json_pack("{sI so}", "rows", (json_int_t)checker->rows, "points",
                            describe_points(checker, &sum));
    set_counts(out, sum);
    json_object_set(out, "prompts", checker->prompts);

    /* The header lies in job.db, in results.pb and in the snapshot of the status. */
    double header_bytes = 3 * (double)sheaf__job_header__get_packed_size(checker->header);
    struct memory_need memory = engine_dry_run_memory(checker->engine, checker->options->threads);
    json_object_update_new(
        out, json_pack("{sI sI sI sO sI sI so}", "stored",
                       (json_int_t)intake_stored_results(checker->intake), "longest_prompt_tokens",
                       (json_int_t)checker->longest_prompt_tokens, "failed_rows",
                       (json_int_t)checker->failed_rows, "failures", checker->failures,
                       "least_memory_bytes", (json_int_t)memory.least_bytes,
                       "full_batch_memory_bytes", (json_int_t)memory.full_batch_bytes, "disk_bytes",
                       count_json(ceil(FOLDER_BYTES + header_bytes + checker->disk_bytes))));
    return out;
}

json_t *check_job(struct job_input *input, const struct check_options *options, struct error *error)
{
    if (!job_input_seal(input, error)) {
        return NULL;
    }

    const Sheaf__JobHeader *header = input->header;
    struct intake_options intake = job_input_intake_options(input);
    struct checker checker = {
        .header = header,
        .options = options,
        .intake = intake_begin_dry_run(input->spec->out, input->header, &intake, error),
        .points = memory_allocate(header->n_points, sizeof *checker.points),
        .failures = json_array(),
        .prompts = json_array(),
    };
    checker.plan = checker.intake ? job_plan_create(header, error) : NULL;
    checker.engine = checker.plan ? engine_dry_run_open(header, options->max_batch, error) : NULL;

    json_t *out = checker.engine && add_rows(&checker, input, error) ? describe(&checker) : NULL;
    input->listener->progress_ended(input->listener->context);
    if (out) {
        job_input_note_update(input, checker.intake);
    }

    json_decref(checker.failures);
    json_decref(checker.prompts);
    free(checker.points);
    engine_dry_run_close(checker.engine);
    job_plan_free(checker.plan);
    intake_free(checker.intake);
    return out;
}
