/* sheaf verify: computes a job's results again, and compares them with those stored. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/display/terminal.h"
#include "cli/flags/worker_flags.h"
#include "cluster/inspection/verify.h"
#include "job/format.h"
#include "job/models/model_roles.h"
#include "store/database.h"
#include "store/heal/diagnosis.h"
#include "store/results_file.h"

enum {
    MOST_DIFFERENCES_SHOWN = 20
};

static const struct flag flags[] = {
    {"sample", "N", "compute only N results again, chosen at random (default: all)"},
    {"model", "MODEL", "where the job's model is now; its contents must be the same"},
};

static const struct flag_group group = {
    .title = "Flags", .flags = flags, .count = ARRAY_LENGTH(flags)};

static bool check_class(const Sheaf__NumericsClass *numerics, struct error *error)
{
    if (numerics->version == JOB_NUMERICS_VERSION) {
        return true;
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "the job is of another numerics class: it has version %u, and this build of "
                     "Sheaf has %d. Its bits cannot be compared here, which is no sign of a fault",
                     numerics->version, JOB_NUMERICS_VERSION);
}

static struct engine *open_engine(const Sheaf__JobHeader *stored, const char *model,
                                  struct engine_options options, struct error *error)
{
    if (!check_class(stored->seal->numerics, error)) {
        return NULL;
    }

    Sheaf__JobHeader header = *stored;
    Sheaf__Seal seal = *stored->seal;
    Sheaf__SealedModel target = *seal.models[JOB_TARGET_MODEL];
    if (model != NULL) {
        target.name = (char *)model;
        target.commit = NULL;
    }

    header.seal = &seal;
    seal.models = memory_copy(seal.models, seal.n_models * sizeof(Sheaf__SealedModel *));
    seal.models[JOB_TARGET_MODEL] = &target;

    options = worker_flags_fill(options, worker_flags_budget());
    struct engine *engine = engine_open(&header, &options, error);
    free(seal.models);
    return engine;
}

static void show_difference(void *context, const struct verify_difference *difference)
{
    size_t *shown = context;
    if ((*shown)++ < MOST_DIFFERENCES_SHOWN) {
        terminal_say("row \"%s\", point %s, sample %u: %s", difference->id, difference->point,
                     difference->sample, difference->what);
    }
}

static int give_verdict(const struct verify_report *report, const Sheaf__JobHeader *header)
{
    uint64_t compared = report->same + report->different;
    const char *backend = header->seal->numerics->backend;

    if (header->totals->done < header->totals->total) {
        terminal_say("the job is unfinished: it has %" PRIu64 " of %" PRIu64 " results",
                     header->totals->done, header->totals->total);
    }
    if (report->too_big > 0) {
        terminal_say("%" PRIu64 " results need more --memory, and were not compared",
                     report->too_big);
    }
    if (!report->digest_holds) {
        terminal_say("mismatch: the stored results do not add up to the job's digest");
        return STATUS_FAILED;
    }
    if (report->different > 0 && strcmp(backend, "native") != 0) {
        terminal_say("%" PRIu64 " of %" PRIu64 " results differ, which is no sign of a fault: in "
                     "the numerics class of the %s backend, bits may move with the batch",
                     report->different, compared, backend);
        return STATUS_BAD_USAGE;
    }
    if (report->different > 0) {
        terminal_say("mismatch: %" PRIu64 " of %" PRIu64 " results differ", report->different,
                     compared);
        return STATUS_FAILED;
    }

    terminal_say("%s: %" PRIu64 " of %" PRIu64 " results were computed again, and have the "
                 "same bits; digest %s",
                 report->too_big > 0 ? "incomplete" : "verified", compared, header->totals->done,
                 header->totals->digest);
    return report->too_big > 0 ? STATUS_FAILED : STATUS_DONE;
}

static bool read_through(struct reader *reader, struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = reader_next(reader, &result, error);
    while (ok && result) {
        ok = reader_next(reader, &result, error);
    }
    reader_rewind(reader);
    return ok;
}

/* All that is stored is read before any model is, whichever results are computed again. */
static bool check_files(const char *path, struct reader *reader, struct error *error)
{
    if (!file_exists_in(path, DATABASE_FILE)) {
        return read_through(reader, error);
    }

    struct diagnosis diagnosis = diagnosis_make(path);
    const char *damaged = diagnosis.rebuilds_store ? DATABASE_FILE : RESULTS_FILE;
    bool ok = diagnosis_is_healthy(&diagnosis) ||
              error_set(error, ERROR_DAMAGED, "%s/%s is damaged; running the job again heals it",
                        path, damaged);
    diagnosis_free(&diagnosis);
    return ok;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct engine_options engine_options;
    size_t sample_count = SIZE_MAX;
    if (!arguments_number(arguments, "sample", 1, SIZE_MAX, &sample_count, &error) ||
        !worker_flags_read(arguments, &engine_options, &error)) {
        return command_fail(&error);
    }

    const char *path = arguments->operands[0];
    struct reader *reader = reader_open(path, &error);
    if (reader == NULL || !check_files(path, reader, &error) ||
        !reader_require_rows(reader, &error)) {
        reader_close(reader);
        return command_fail(&error);
    }

    const Sheaf__JobHeader *header = reader_header(reader);
    struct engine *engine = NULL;
    if (worker_flags_check_backend(arguments, header->seal->numerics->backend, &error)) {
        engine = open_engine(header, arguments_text(arguments, "model"), engine_options, &error);
    }

    size_t shown = 0;
    struct verify_options options = {sample_count, .differs = show_difference, .context = &shown};
    struct verify_report report;
    bool ok = engine != NULL && verify_run(reader, engine, &options, &report, &error);
    int status = ok ? give_verdict(&report, header) : command_fail(&error);

    engine_close(engine);
    reader_close(reader);
    return status;
}

const struct command command_verify = {
    .name = "verify",
    .summary = "compute a job's results again, and compare their bits",
    .description = "Also checks the job's files for damage. DIR may be a results.pb. Exits with 0 "
                   "when all is the same, 1 on a mismatch, and 2 when the job is of a numerics "
                   "class whose bits cannot be compared here.",
    .example = "sheaf verify runs/first --sample 100",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .groups = {&group, &worker_flags},
    .run = run,
};
