#include "cluster/inspection/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "cli/display/defaults_display.h"
#include "cli/display/download_display.h"
#include "engine/dry_run.h"
#include "job/plan.h"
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
struct tally {
    double items;
    double results;
    double failed;
    double prompt_tokens;
    double most_completion_tokens;
};

struct check {
    const Sheaf__JobHeader *header;
    struct job_plan *plan;
    struct engine_dry_run *dry_run;

    struct tally *points;
    uint64_t rows;
    uint64_t failed_rows;
    json_t *failures;
    json_t *prompts;
    size_t shown_prompts;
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
static void note_failed_row(struct check *check, const Sheaf__Row *row, const char *point,
                            const char *code, const char *message)
{
    if (check->failed_rows++ < LISTED_FAILURES) {
        json_array_append_new(check->failures,
                              json_pack("{sI so ss? ss so}", "line", (json_int_t)row->line, "id",
                                        text_json(row->id), "point", point, "code", code, "message",
                                        text_json(message)));
    }
}

static double output_bytes(const struct dry_run_item *item)
{
    size_t token_bytes = TOKEN_BYTES;
    if (item->records_per_token > 0) {
        token_bytes += LOGPROB_BYTES + (item->records_per_token - 1) * ALTERNATIVE_BYTES;
    }
    size_t prompt_bytes = item->has_prompt_logprobs ? item->prompt_tokens * LOGPROB_BYTES : 0;
    return (double)(item->most_output_tokens * token_bytes + prompt_bytes);
}

/* False, with the cause, if the row's items under the point will fail. */
static bool add_items(struct check *check, const Sheaf__Row *row, uint32_t point_id,
                      struct error *cause)
{
    struct job_work work = job_plan_work(check->plan, point_id, row);
    struct dry_run_item item = {0};
    bool will_run = !row->error && engine_dry_run_try(check->dry_run, row, point_id,
                                                      work.item_count, &item, cause);

    double results = job_work_samples(work);
    struct tally *tally = &check->points[point_id];
    tally->items += work.item_count;
    tally->results += results;
    tally->failed += will_run ? 0 : results;
    tally->prompt_tokens += results * (double)item.prompt_tokens;
    tally->most_completion_tokens += results * (double)item.most_output_tokens;
    check->longest_prompt_tokens = size_max(check->longest_prompt_tokens, item.prompt_tokens);

    /* Each result in results.pb repeats what went in. */
    const Sheaf__Point *point = check->header->points[point_id];
    size_t input_bytes =
        sheaf__row__get_packed_size(row) + strlen(point->name) + strlen(point->settings_json);
    check->disk_bytes += results * (RESULT_BYTES + (double)input_bytes +
                                    output_bytes(&item) * (100 + DATABASE_PERCENT) / 100);
    return will_run;
}

static json_t *describe_prompt(const struct check *check, const Sheaf__Row *row,
                               const struct dry_run_prompt *prompt)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < prompt->tokens.count; i++) {
        json_array_append_new(ids, json_integer(prompt->tokens.ids[i]));
    }

    json_t *out = json_pack("{so sI}", "id", text_json(row->id), "line", (json_int_t)row->line);
    json_object_set_new(out, "chat", json_boolean(job_plan_is_conversation(check->plan, row)));
    json_object_set_new(out, "text", json_stringn(buffer_string(&prompt->text), prompt->text.size));
    json_object_set_new(out, "token_ids", ids);
    json_object_set_new(out, "plain_spellings", json_integer((json_int_t)prompt->plain_spellings));
    return out;
}

/* The row as the model gets it at the first point, unless it fails there. */
static void note_prompt(struct check *check, const Sheaf__Row *row)
{
    struct error ignored;
    struct dry_run_prompt prompt = {0};
    if (!row->error && engine_dry_run_render(check->dry_run, row, 0, &prompt, &ignored)) {
        json_array_append_new(check->prompts, describe_prompt(check, row, &prompt));
    }
    buffer_free(&prompt.text);
    token_list_free(&prompt.tokens);
}

static void add_row(struct check *check, const Sheaf__Row *row)
{
    check->rows++;
    if (json_array_size(check->prompts) < check->shown_prompts) {
        note_prompt(check, row);
    }
    check->disk_bytes +=
        (double)(ROW_BYTES + sheaf__row__get_packed_size(row)) * DATABASE_PERCENT / 100;

    bool has_failed = row->error != NULL;
    if (has_failed) {
        note_failed_row(check, row, NULL, row->error->code, row->error->message);
    }

    for (uint32_t id = 0; id < check->header->n_points; id++) {
        struct error cause;
        if (!add_items(check, row, id, &cause) && !has_failed) {
            has_failed = true;
            note_failed_row(check, row, check->header->points[id]->name,
                            error_code_name(cause.code), cause.message);
        }
    }
}

static bool add_rows(struct check *check, struct job_input *input, struct intake *dry_run,
                     struct error *error)
{
    for (const Sheaf__Row *row; job_input_next_row(input, &row, error);) {
        if (!row) {
            return intake_seal(dry_run, error);
        }

        if (!intake_add(dry_run, row, error) || !engine_dry_run_refresh(check->dry_run, error)) {
            return false;
        }
        add_row(check, intake_last_row(dry_run));
    }
    return false;
}

static void set_counts(json_t *object, struct tally tally)
{
    json_object_set_new(object, "items", count_json(tally.items));
    json_object_set_new(object, "results", count_json(tally.results));
    json_object_set_new(object, "failed", count_json(tally.failed));
    json_object_set_new(object, "prompt_tokens", count_json(tally.prompt_tokens));
    json_object_set_new(object, "most_completion_tokens", count_json(tally.most_completion_tokens));
}

static json_t *describe_points(const struct check *check, struct tally *sum)
{
    json_t *points = json_array();
    for (size_t i = 0; i < check->header->n_points; i++) {
        const Sheaf__Point *point = check->header->points[i];
        struct tally tally = check->points[i];
        json_t *object = json_pack("{ss so}", "name", point->name, "settings",
                                   json_loads(point->settings_json, JSON_ALLOW_NUL, NULL));
        set_counts(object, tally);
        json_array_append_new(points, object);

        sum->items += tally.items;
        sum->results += tally.results;
        sum->failed += tally.failed;
        sum->prompt_tokens += tally.prompt_tokens;
        sum->most_completion_tokens += tally.most_completion_tokens;
    }
    return points;
}

static json_t *describe(const struct check *check, const struct intake *dry_run, size_t max_batch)
{
    struct tally sum = {0};
    json_t *out = json_pack("{sI so}", "rows", (json_int_t)check->rows, "points",
                            describe_points(check, &sum));
    set_counts(out, sum);
    json_object_set(out, "prompts", check->prompts);

    /* The header lies in job.db, in results.pb and in the snapshot of the status. */
    double header_bytes = 3 * (double)sheaf__job_header__get_packed_size(check->header);
    struct memory_need memory = engine_dry_run_memory(check->dry_run, max_batch);
    json_object_update_new(
        out,
        json_pack("{sI sI sI sO sI sI so}", "stored", (json_int_t)intake_stored_results(dry_run),
                  "longest_prompt_tokens", (json_int_t)check->longest_prompt_tokens, "failed_rows",
                  (json_int_t)check->failed_rows, "failures", check->failures, "least_memory_bytes",
                  (json_int_t)memory.least_bytes, "full_batch_memory_bytes",
                  (json_int_t)memory.full_batch_bytes, "disk_bytes",
                  count_json(ceil(FOLDER_BYTES + header_bytes + check->disk_bytes))));
    return out;
}

static json_t *try_rows(struct job_input *input, struct intake *dry_run,
                        const struct check_options *options, struct error *error)
{
    const Sheaf__JobHeader *header = input->header;
    struct check check = {
        .header = header,
        .plan = job_plan_create(header, error),
        .points = memory_allocate(header->n_points, sizeof *check.points),
        .failures = json_array(),
        .prompts = json_array(),
        .shown_prompts = options->shown_prompts,
    };
    check.dry_run = check.plan ? engine_dry_run_open(header, error) : NULL;

    bool ok = check.dry_run && add_rows(&check, input, dry_run, error);
    json_t *out = ok ? describe(&check, dry_run, options->max_batch) : NULL;
    if (out) {
        json_object_set_new(out, "defaults", defaults_display_list(header, &input->census));
    }

    json_decref(check.failures);
    json_decref(check.prompts);
    free(check.points);
    engine_dry_run_close(check.dry_run);
    job_plan_free(check.plan);
    return out;
}

json_t *check_make(struct job_input *input, const struct check_options *options,
                   struct error *error)
{
    if (!job_input_seal(input, error)) {
        return NULL;
    }

    const struct job_spec *spec = input->spec;
    struct download_display display;
    struct hub_options hub = download_display_start(&display);
    struct intake_options intake = {
        .source = job_spec_source(spec),
        .prompt_file = spec->prompts,
        .hub = &hub,
        .rows_are_stored = input->reader == NULL,
        .retry_failed = options->retry_failed,
    };
    struct intake *dry_run = intake_begin_dry_run(spec->out, input->header, &intake, error);
    json_t *out = dry_run ? try_rows(input, dry_run, options, error) : NULL;
    download_display_stop(&display);

    intake_free(dry_run);
    return out;
}
