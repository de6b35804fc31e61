#include "tests/fuzz/support/reading.h"

#include <stdlib.h>

#include "job/prompts/prompts.h"
#include "job/render/render.h"
#include "job/row_check.h"
#include "job/seal.h"
#include "tests/fuzz/support/harness.h"

void sealed_job_prepare(struct sealed_job *job, const char *json)
{
    if (job->spec) {
        return;
    }

    struct error error;
    job->spec = fuzz_spec(json);
    job->header = job_seal(job->spec, NULL, &error);
    fuzz_require(job->header, &error);
    job->plan = job_plan_create(job->header, &error);
    fuzz_require(job->plan, &error);
    job->models = job_models_open(job->header, NULL, &error);
    fuzz_require(job->models, &error);
}

static bool render(const struct sealed_job *job, const Sheaf__Row *row, struct error *error)
{
    struct job_work work = job_plan_work(job->plan, 0, row);
    assert(work.item_count > 0 && work.samples_per_item > 0);
    free(job_plan_result_settings(job->plan, 0, row));

    struct settings settings;
    if (!job_plan_settings(job->plan, 0, row, &settings, error)) {
        return false;
    }

    struct rendered_prompt prompt = {0};
    bool ok = render_row(job->models, row, &settings, &prompt, error);
    assert(!ok || prompt.tokens.count > 0);

    rendered_prompt_free(&prompt);
    settings_free(&settings);
    return ok;
}

static void hear_warning(void *context, const char *message)
{
    (void)context;
    assert(message[0] != '\0');
}

bool read_and_render(const struct sealed_job *job, const struct job_spec *spec, struct error *error)
{
    struct prompt_listener listener = {.warn = hear_warning};
    struct prompt_reader *reader = prompt_reader_open(spec, &listener, error);
    if (!reader) {
        return false;
    }

    bool has_good_row = false;
    const Sheaf__Row *row = NULL;
    for (uint64_t index = 0; prompt_reader_next(reader, &row, error) && row; index++) {
        /* A daemon must take whatever a client has read. */
        fuzz_require(row_check(row, index, error), error);
        has_good_row |= render(job, row, error);
    }
    prompt_reader_close(reader);
    return has_good_row;
}
