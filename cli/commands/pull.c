/* sheaf pull: downloads a model ahead of the job that needs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/display/download_display.h"
#include "cluster/inspection/model_list.h"
#include "job/config/file.h"
#include "job/models/preview.h"
#include "job/path.h"
#include "model/model.h"

static bool pull_checkpoint(const char *name, const struct hub_options *options,
                            struct error *error)
{
    struct checkpoint *checkpoint = model_preview(name, options, error);
    bool ok = checkpoint != NULL && checkpoint_add_weights(checkpoint, error);
    if (ok) {
        puts(checkpoint->gguf_path != NULL ? checkpoint->gguf_path : checkpoint->folder);
    }
    checkpoint_close(checkpoint);
    return ok;
}

static bool pull_adapter(const char *name, bool needs_base, const struct hub_options *options,
                         struct error *error)
{
    struct adapter *adapter = adapter_open(name, options, error);
    if (adapter == NULL) {
        return false;
    }

    puts(adapter->folder);
    char *base = needs_base ? adapter_config_base(adapter->config) : NULL;
    bool ok = base == NULL || pull_checkpoint(base, options, error) ||
              error_prefix(error, "the base of the adapter %s", name);
    free(base);
    adapter_close(adapter);
    return ok;
}

static bool pull_model(const char *name, bool needs_base, struct error *error)
{
    struct download_display display;
    struct hub_options options = download_display_start(&display);
    options.refresh = true;

    bool ok = pull_checkpoint(name, &options, error) ||
              (error->code == ERROR_BAD_INPUT && adapter_exists(name, &options) &&
               pull_adapter(name, needs_base, &options, error));
    download_display_stop(&display);
    return ok;
}

/* One that fails does not stop the rest, as a run needs them for its other rows. */
static int pull_all(json_t *models, const char *target)
{
    int status = STATUS_DONE;
    const char *location = NULL;
    json_t *unused = NULL;
    json_object_foreach (models, location, unused) {
        struct error error;
        if (!pull_model(location, target != NULL && strcmp(location, target) == 0, &error)) {
            status = command_fail(&error);
        }
    }
    return status;
}

static int pull_job(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments->operand;
    struct job_spec *spec = job_spec_create();
    json_t *models = json_object();

    bool ok = job_file_read(path, arguments->check_job_key, spec, error);
    if (ok && !job_spec_names(spec, "model")) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s names no model", path);
    }
    ok = ok && model_list_of_job(spec, models, error);
    int status = ok ? pull_all(models, spec->model) : command_fail(error);

    json_decref(models);
    job_spec_free(spec);
    return status;
}

static bool is_job_file(const char *operand)
{
    const char *extension = strrchr(operand, '.');
    bool is_named_so = extension != NULL && strcmp(extension, ".cfg") == 0;
    return !origin_is_local(operand) && (is_named_so || file_exists(operand));
}

static int run(const struct arguments *arguments)
{
    const char *operand = arguments->operand;

    struct error error;
    if (is_job_file(operand)) {
        return pull_job(arguments, &error);
    }

    char *name = path_resolve_model(operand, NULL);
    bool ok = pull_model(name, true, &error);
    free(name);
    return ok ? STATUS_DONE : command_fail(&error);
}

const struct command command_pull = {
    .name = "pull",
    .summary = "download a model ahead, for machines without internet",
    .description =
        "Downloads a model, an adapter with its base, or all that a job file and its rows name, "
        "into the Hugging Face cache, and prints each one's folder or GGUF file. A cached model "
        "is checked and brought up to date.",
    .example = "sheaf pull openai-community/gpt2\n"
               "sheaf pull configs/quickstart.cfg",
    .operand = "MODEL|JOB.cfg",
    .run = run,
};
