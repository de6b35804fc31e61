/* sheaf run: takes a job into its folder, and runs whatever of it remains. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/display/defaults_display.h"
#include "cli/display/download_display.h"
#include "cli/display/progress_bar.h"
#include "cli/display/terminal.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/run_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/job_input.h"
#include "cluster/launcher.h"
#include "cluster/local_cluster.h"
#include "cluster/ranks.h"
#include "cluster/scratch.h"
#include "cluster/signals.h"
#include "daemon/service/state.h"
#include "results/export/registry.h"
#include "store/intake/intake.h"

struct run {
    uint64_t started_ns;
    struct job_input input;
    struct cluster_options cluster;
    bool retry_failed;

    struct scratch scratch;
    struct store *store;
    struct totals at_start;
    struct cluster_report report;
};

static bool read_cluster(struct cluster_options *out, const struct arguments *arguments,
                         struct error *error)
{
    if (!run_flags_read(arguments, out, error)) {
        return false;
    }
    if (out->is_over_mpi && !launcher_has_mpi()) {
        return error_set(error, ERROR_BAD_INPUT, "--transport mpi needs mpirun or srun --mpi=pmix");
    }
    return true;
}

static bool read_arguments(struct run *run, const struct arguments *arguments, struct error *error)
{
    run->retry_failed = arguments_switch(arguments, "retry-failed");
    return read_cluster(&run->cluster, arguments, error) &&
           job_input_open(&run->input, arguments, true, error);
}

static bool is_told_to_stop(struct run *run)
{
    run->report.signal = signals_take(run->cluster.signal_fd);
    return run->report.signal != 0;
}

/* Also false, with no error, when a signal asks it to stop. */
static bool add_rows(struct run *run, struct intake *intake, struct error *error)
{
    while (!is_told_to_stop(run)) {
        const Sheaf__Row *row;
        bool ok = job_input_next_row(&run->input, &row, error);
        if (!ok || !row) {
            /* Ctrl-C breaks a read, or ends a pipe's writer, so that its rows look complete. */
            return !is_told_to_stop(run) && ok;
        }
        if (!intake_add(intake, row, error)) {
            return false;
        }
    }
    return false;
}

static struct item_order_options order_for(const struct cluster_options *cluster,
                                           const Sheaf__JobHeader *header)
{
    const struct engine_options *engine = &cluster->engine;
    size_t batch = engine_expected_capacity(header, engine);
    size_t hosts = cluster->ranks ? cluster->ranks->world.size : 1;
    return (struct item_order_options){
        .ignores_prefixes = (engine->disabled_sharing & SHARING_PREFIXES) != 0,
        .slot_count = hosts * cluster->workers * batch,
    };
}

static bool fill_store(struct run *run, struct error *error)
{
    const Sheaf__JobHeader *header = run->input.header;
    if (run->cluster.signal_fd < 0) {
        run->cluster.signal_fd = signals_catch(error);
    }
    if (run->cluster.signal_fd < 0 || !scratch_open(&run->scratch, error)) {
        return false;
    }
    const char *folder = run->input.spec->out ? run->input.spec->out : run->scratch.job_folder;
    run->store = state_check_outside(folder, error) ? store_open(folder, error) : NULL;
    if (!run->store) {
        return false;
    }
    run->input.store = run->store;

    struct download_display display;
    struct hub_options hub = download_display_start(&display);
    struct intake_options options = {
        .source = job_spec_source(run->input.spec),
        .prompt_file = run->input.spec->prompts,
        .hub = &hub,
        .rows_are_stored = run->input.reader == NULL,
        .retry_failed = run->retry_failed,
        .order = order_for(&run->cluster, header),
    };
    struct intake *intake = intake_begin(run->store, header, &options, error);
    bool ok = intake && add_rows(run, intake, error) && intake_seal(intake, error);
    intake_free(intake);
    download_display_stop(&display);
    return ok;
}

/* The quickest checks come first, and no folder is made for a job that fails them. */
static bool take_job(struct run *run, struct error *error)
{
    if (!job_input_seal(&run->input, error) || !fill_store(run, error)) {
        return false;
    }
    defaults_display_say(run->input.header, run->input.spec, &run->input.summary);
    return true;
}

static bool compute(struct run *run, struct error *error)
{
    struct totals totals = store_totals(run->store);
    run->at_start = totals;
    if (store_is_complete(run->store)) {
        terminal_say("nothing is left to compute");
    } else if (totals.done > totals.failed) {
        terminal_say("resuming: %" PRIu64 " of %" PRIu64 " results are stored", totals.done,
                     totals.total);
    }

    run->cluster.private_endpoint = run->scratch.endpoint;
    clock_t started = clock();
    bool ok = local_cluster_run(run->store, &run->cluster, &run->report, error);
    if (run->cluster.engine.logs_profile) {
        terminal_say("profile: storing_s=%.4f", (double)(clock() - started) / CLOCKS_PER_SEC);
    }
    return ok;
}

static bool deliver(struct run *run, struct error *error)
{
    if (run->input.spec->out) {
        /* All is stored, so a signal may as well end the writing of a long results.pb. */
        scratch_close(&run->scratch);
        signals_release();
        return store_finish(run->store, error);
    }

    if (export_folder(run->scratch.job_folder, export_registry_find("text", error), stdout,
                      error)) {
        return true;
    }
    run->report.signal = signals_take(run->cluster.signal_fd);
    return false;
}

static void print_speed(const struct run *run, struct totals totals)
{
    struct cluster_report times = run->report;
    if (times.first_ready_ns == 0 || times.last_commit_ns <= times.first_ready_ns) {
        return;
    }

    uint64_t tokens = totals.completion_tokens - run->at_start.completion_tokens;
    double seconds = (double)(times.last_commit_ns - times.first_ready_ns) / 1e9;
    double start_up_seconds = (double)(times.first_ready_ns - run->started_ns) / 1e9;
    terminal_say("generated %" PRIu64 " tokens in %.3f s (%.1f tokens/s); start-up %.3f s", tokens,
                 seconds, (double)tokens / seconds, start_up_seconds);
}

static int report_end(const struct run *run)
{
    struct totals totals = store_totals(run->store);
    print_speed(run, totals);

    int status = progress_bar_report_end(totals);
    if (status == STATUS_ROWS_FAILED && run->input.spec->out) {
        terminal_say("`sheaf export %s` shows each error; mend those rows, and --retry-failed runs "
                     "them again",
                     run->input.spec->out);
    }
    return status;
}

static int status_after(int signal_number)
{
    return signal_number == SIGUSR1 ? STATUS_DRAINED : STATUS_SIGNALLED + signal_number;
}

static int report_stop(const struct run *run)
{
    int number = run->report.signal;
    struct totals totals = store_totals(run->store);

    if (run->input.spec->out) {
        terminal_say("stopped with %" PRIu64 " of %" PRIu64
                     " results stored in %s; run the same command again to resume",
                     totals.done, totals.total, run->input.spec->out);
    } else if (number != SIGPIPE) {
        terminal_say("stopped, and nothing was kept; a run with --out can be resumed");
    }

    return status_after(number);
}

static int run_taken_job(struct run *run, struct error *error)
{
    if (!compute(run, error)) {
        return command_fail(error);
    }
    if (run->report.signal == 0 && deliver(run, error)) {
        return report_end(run);
    }
    return run->report.signal != 0 ? report_stop(run) : command_fail(error);
}

/* Without `ranks` or a `signal_fd`, pass NULL and -1. */
static int coordinate(const struct arguments *arguments, struct ranks *ranks, int signal_fd)
{
    struct run run = {.started_ns = clock_now_ns(),
                      .cluster = {.ranks = ranks, .signal_fd = signal_fd}};
    struct error error = {0};

    int status;
    if (read_arguments(&run, arguments, &error) && take_job(&run, &error)) {
        status = run_taken_job(&run, &error);
    } else if (run.report.signal != 0) {
        terminal_say("stopped while reading the prompts; nothing new was stored");
        status = status_after(run.report.signal);
    } else {
        status = command_fail(&error);
    }

    store_close(run.store);
    scratch_close(&run.scratch);
    job_input_close(&run.input);
    return status;
}

static int run_as_rank(const struct arguments *arguments)
{
    /* Caught from the start, for a rank that a request to drain kills takes the others with it. */
    struct error error = {0};
    int signal_fd = signals_catch(&error);
    if (signal_fd < 0) {
        return command_fail(&error);
    }

    struct ranks ranks = {.world = launcher_join()};
    if (ranks.world.rank > 0) {
        return ranks_follow(&ranks, arguments, signal_fd, &error) ? STATUS_DONE
                                                                  : command_fail(&error);
    }

    launcher_warn_of_binding(&ranks.world);
    if (ranks.world.size == 1) {
        return coordinate(arguments, NULL, signal_fd);
    }

    int status = coordinate(arguments, &ranks, signal_fd);
    ranks_dismiss(&ranks);
    return status;
}

static int run_job(const struct arguments *arguments)
{
    struct error error = {0};
    if (!launcher_check(&error)) {
        return launcher_is_follower() ? STATUS_DONE : command_fail(&error);
    }
    return launcher_has_mpi() ? run_as_rank(arguments) : coordinate(arguments, NULL, -1);
}

const struct command command_run = {
    .name = "run",
    .summary = "run a job to its end, or resume it",
    .description = "Generates text for every prompt, and stores it in the folder that --out names. "
                   "The same command again, or --out alone, resumes the job. Without --out, it "
                   "prints the text and keeps nothing.",
    .example = "sheaf run --model openai-community/gpt2 --prompt 'Once upon a time'\n"
               "sheaf run job.cfg --workers 2 --out runs/first\n"
               "sheaf run --out runs/first\n"
               "mpirun -n 4 --bind-to none sheaf run job.cfg --out runs/first",
    .operands = "[JOB.cfg]",
    .most_operands = 1,
    .groups = {&job_flags, &setting_flags, &run_flags, &worker_flags, &listen_flags},
    .run = run_job,
};
