/* sheaf pull: downloads a model ahead of the job that needs it. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/download_display.h"
#include "job/file.h"
#include "model/files/checkpoint.h"

static bool pull_model(const char *name, struct error *error)
{
    struct download_display display;
    struct hub_options options = download_display_start(&display);
    options.refresh = true;

    struct checkpoint *checkpoint = checkpoint_open(name, &options, error);
    download_display_stop(&display);
    if (checkpoint == NULL) {
        return false;
    }

    puts(checkpoint->folder);
    checkpoint_close(checkpoint);
    return true;
}

static bool pull_job(const char *path, struct error *error)
{
    struct job_spec *spec = job_spec_create();

    bool ok = job_file_read(path, spec, error);
    if (ok && spec->model == NULL) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s names no model", path);
    }
    ok = ok && pull_model(spec->model, error);

    job_spec_free(spec);
    return ok;
}

static bool is_job_file(const char *operand)
{
    const char *extension = strrchr(operand, '.');
    bool is_named_so = extension != NULL && strcmp(extension, ".cfg") == 0;
    return !file_is_folder(operand) && (is_named_so || file_exists(operand));
}

static int run(const struct arguments *arguments)
{
    const char *operand = arguments->operands[0];

    struct error error;
    bool ok = is_job_file(operand) ? pull_job(operand, &error) : pull_model(operand, &error);
    return ok ? STATUS_DONE : command_fail(&error);
}

const struct command command_pull = {
    .name = "pull",
    .summary = "download a model ahead, for machines without internet",
    .description = "Downloads a model, or the one that a job file names, into the Hugging Face "
                   "cache, and prints its folder. A cached model is brought up to date.",
    .example = "sheaf pull openai-community/gpt2\n"
               "sheaf pull configs/quickstart.cfg",
    .operands = "MODEL|JOB.cfg",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
