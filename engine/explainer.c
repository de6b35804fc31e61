#include "engine/explainer.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "job/models/models.h"
#include "job/plan.h"

struct collector {
    struct explainer_report *report;
    bool has_failed;
    struct error *error;
};

/* A row that cannot run is the user's to mend, whatever the cause. */
static bool refuse_row(const Sheaf__Error *cause, struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT, "%s", cause->message);
}

static bool describe_item(const struct explainer_request *request, const Sheaf__Row *row,
                          struct engine_item *out, struct error *error)
{
    if (row->error != NULL) {
        return refuse_row(row->error, error);
    }

    struct settings settings = {0};
    struct job_plan *plan = job_plan_create(request->header, error);
    bool ok = plan != NULL && job_plan_settings(plan, request->point_id, row, &settings, error);
    if (ok && settings.max_tokens == 0) {
        ok = error_set(error, ERROR_BAD_SETTING, "max_tokens 0 leaves no token to explain");
    }
    if (ok) {
        uint32_t count = (uint32_t)settings_samples_per_item(&settings);
        *out = (struct engine_item){
            .row = row,
            .point_id = request->point_id,
            .first_sample = settings_are_deterministic(&settings) ? 0 : request->sample,
            .sample_count = count,
        };
    }

    settings_free(&settings);
    job_plan_free(plan);
    return ok;
}

static bool refuse_outcome(const struct engine_outcome *outcome, struct error *error)
{
    if (outcome->needed_bytes > 0) {
        return error_set(error, ERROR_BAD_INPUT, "this row needs --memory %zuM",
                         size_divide_up(outcome->needed_bytes, MEGABYTE));
    }
    return refuse_row(outcome->results[0].error, error);
}

static void on_finished(void *context, const struct engine_outcome *outcome)
{
    struct collector *collector = context;
    struct explainer_report *report = collector->report;
    const Sheaf__Result *best = &outcome->results[0];
    if (best->error != NULL) {
        collector->has_failed = true;
        refuse_outcome(outcome, collector->error);
        return;
    }

    report->has_choice = true;
    report->choice = best->token_ids[0];
    report->results = memory_allocate(outcome->result_count, sizeof *report->results);

    for (size_t i = 0; i < outcome->result_count && outcome->results[i].error == NULL; i++) {
        const Sheaf__Result *result = &outcome->results[i];
        struct explained_result *kept = &report->results[report->result_count++];
        buffer_append(&kept->text, result->text.data, result->text.len);
        kept->logprob = result->logprob;
        kept->has_score = result->has_score;
        kept->score = result->score;
    }
}

/* A draw is known at once. Any other search must run to its end. */
static bool run_item(struct engine *engine, struct explainer_report *report, struct error *error)
{
    struct collector collector = {.report = report, .error = error};
    struct engine_listener listener = {.finished = on_finished, .context = &collector};
    const struct explanation *explanation = &report->explanation;

    while (engine_item_count(engine) > 0 && !explanation->is_drawn) {
        if (!engine_step(engine, &listener, error)) {
            return false;
        }
    }

    if (explanation->is_drawn) {
        report->has_choice = true;
        report->choice = explanation->drawn;
    }
    return !collector.has_failed;
}

static int compare_likelier(const void *left, const void *right, void *context)
{
    const double *probabilities = context;
    token_id a = *(const token_id *)left;
    token_id b = *(const token_id *)right;
    if (probabilities[a] != probabilities[b]) {
        return probabilities[a] > probabilities[b] ? -1 : 1;
    }
    return a - b;
}

/* Sorts `ids` by their probability after a step, and marks the first `top` that survive it. */
static void mark_likeliest(const struct explanation_step *step, token_id *ids, size_t count,
                           size_t top, bool *is_shown)
{
    qsort_r(ids, count, sizeof *ids, compare_likelier, step->probabilities);
    for (size_t i = 0; i < count && top > 0; i++) {
        if (step->survives[ids[i]]) {
            is_shown[ids[i]] = true;
            top--;
        }
    }
}

/* Decoding a token alone may drop its leading space, so that serves only for special tokens. */
static void append_token_text(const struct tokenizer *tokenizer, token_id id, struct buffer *out)
{
    size_t size = 0;
    const char *bytes = tokenizer_token_bytes(tokenizer, id, &size);
    if (size > 0) {
        buffer_append(out, bytes, size);
    } else {
        tokenizer_decode(tokenizer, &id, 1, out);
    }
}

static void choose_tokens(struct explainer_report *report, size_t top,
                          const struct tokenizer *tokenizer)
{
    const struct explanation *explanation = &report->explanation;
    size_t count = explanation->vocabulary_size;
    bool *is_shown = memory_allocate(count, sizeof *is_shown);
    token_id *ids = memory_allocate(count, sizeof *ids);
    for (size_t i = 0; i < count; i++) {
        ids[i] = (token_id)i;
    }

    is_shown[report->choice] = report->has_choice;
    mark_likeliest(&explanation->steps[explanation->step_count - 1], ids, count, top, is_shown);
    mark_likeliest(&explanation->steps[0], ids, count, top, is_shown);

    report->tokens = memory_allocate(2 * top + 1, sizeof *report->tokens);
    for (size_t i = 0; i < count; i++) {
        if (is_shown[ids[i]]) {
            struct explained_token *token = &report->tokens[report->token_count++];
            token->id = ids[i];
            append_token_text(tokenizer, ids[i], &token->text);
        }
    }

    free(ids);
    free(is_shown);
}

bool explainer_run(const struct explainer_request *request, const struct engine_options *options,
                   struct explainer_report *out, struct error *error)
{
    *out = (struct explainer_report){0};
    Sheaf__Row row = *request->row;
    row.continuation = NULL;

    struct engine_item item;
    if (!describe_item(request, &row, &item, error)) {
        return false;
    }
    struct engine *engine = engine_open(request->header, options, error);
    if (engine == NULL) {
        return false;
    }

    item.explanation = &out->explanation;
    engine_submit(engine, &item);
    bool ok = run_item(engine, out, error);
    if (out->explanation.step_count > 0) {
        choose_tokens(out, request->top, engine_models(engine, request->point_id)->tokenizer);
    }

    engine_close(engine);
    return ok;
}

void explainer_report_free(struct explainer_report *report)
{
    for (size_t i = 0; i < report->token_count; i++) {
        buffer_free(&report->tokens[i].text);
    }
    for (size_t i = 0; i < report->result_count; i++) {
        buffer_free(&report->results[i].text);
    }
    free(report->tokens);
    free(report->results);
    explanation_free(&report->explanation);
}
