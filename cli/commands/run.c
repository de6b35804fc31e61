/* sheaf run: takes a job into its folder, and runs whatever of it remains. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/display/defaults_display.h"
#include "cli/display/failures_display.h"
#include "cli/display/terminal.h"
#include "cli/display/terminal_listener.h"
#include "cli/display/thinking_display.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/plugin_flags.h"
#include "cli/flags/run_flags.h"
#include "cli/flags/watermark_flag.h"
#include "cli/flags/worker_flags.h"
#include "cluster/launcher.h"
#include "cluster/run_job.h"
#include "cluster/signals.h"
#include "job/plugin/spec_plugin.h"

struct run {
    struct run_job job;
    struct terminal_listener display;
    uint64_t started_ns;
    struct totals at_start;
};

/* The quickest checks come first, and no folder is made for a job that fails them. */
static bool take_job(struct run_job *job, const struct arguments *arguments, struct error *error)
{
    struct cluster_options *cluster = &job->cluster;
    if (!run_flags_read(arguments, cluster, error)) {
        return false;
    }
    if (cluster->is_over_mpi && !launcher_has_mpi()) {
        return error_set(error, ERROR_BAD_INPUT, "--transport mpi needs mpirun or srun --mpi=pmix");
    }
    if (!job_flags_open_input(arguments, true, &job->input, error) ||
        !job_input_seal(&job->input, error) ||
        !watermark_flag_check_keys(job->input.header, error)) {
        return false;
    }

    cluster->engine.plugin_place = job->input.spec->plugin_file;

    /* Up to here there is nothing to clean up, so a signal may end the process at once. */
    if (cluster->signal_fd < 0) {
        cluster->signal_fd = signals_catch(error);
    }
    return cluster->signal_fd >= 0 && run_job_store_rows(job, error);
}

static void note_idle_plugin(const struct job_spec *spec)
{
    const struct rule *rule = plugin_rule(spec->plugin);
    if (rule && !job_spec_names(spec, rule->name)) {
        terminal_say("the plug-in's rule is off, except in rows that set %s", rule->name);
    }
}

static bool compute(struct run *run, struct error *error)
{
    struct run_job *job = &run->job;
    if (!store_is_complete(job->store) && !spec_plugin_check_named(job->input.spec, error)) {
        return false;
    }
    note_idle_plugin(job->input.spec);
    defaults_display_say(job->input.header, job->input.spec, &job->input.stats);

    run->at_start = store_totals(job->store);
    if (store_is_complete(job->store)) {
        terminal_say("nothing is left to compute");
    } else if (run->at_start.done > run->at_start.failed && !job->input.is_update) {
        terminal_say("resuming: %" PRIu64 " of %" PRIu64 " results are stored", run->at_start.done,
                     run->at_start.total);
    }

    run->display.bar = progress_bar_start(run->at_start);
    clock_t started = clock();
    bool ok = run_job_compute(job, error);
    if (job->cluster.engine.logs_profile) {
        terminal_say("profile: storing_s=%.4f", (double)(clock() - started) / CLOCKS_PER_SEC);
    }
    return ok;
}

static void print_speed(const struct run *run, struct totals totals)
{
    struct cluster_report times = run->job.report;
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
    struct totals totals = store_totals(run->job.store);
    print_speed(run, totals);

    int status = progress_bar_report_end(totals);
    thinking_display_say(totals, store_header(run->job.store)->seal);
    if (status == STATUS_ROWS_FAILED && run->job.input.spec->out) {
        failures_display_say(run->job.input.spec->out);
    }
    return status;
}

static int status_after(int signal_number)
{
    return signal_number == SIGUSR1 ? STATUS_DRAINED : STATUS_SIGNALLED + signal_number;
}

static int report_stop(const struct run *run)
{
    int number = run->job.report.signal;
    struct totals totals = store_totals(run->job.store);

    if (run->job.input.spec->out) {
        terminal_say("stopped with %" PRIu64 " of %" PRIu64
                     " results stored in %s; run the same command again to resume",
                     totals.done, totals.total, run->job.input.spec->out);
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

    /* All is stored, so a signal may as well end the writing of a long results.pb. */
    if (run->job.report.signal == 0 && run->job.input.spec->out) {
        signals_release();
    }
    if (run->job.report.signal == 0 && run_job_deliver(&run->job, stdout, error)) {
        return report_end(run);
    }
    return run->job.report.signal != 0 ? report_stop(run) : command_fail(error);
}

/* Without `ranks` or a `signal_fd`, pass NULL and -1. */
static int coordinate(const struct arguments *arguments, struct ranks *ranks, int signal_fd)
{
    struct run run = {.started_ns = clock_now_ns(),
                      .job.cluster = {.ranks = ranks, .signal_fd = signal_fd}};
    run.job.input.listener = terminal_listener_start(&run.display);
    struct error error = {0};

    int status;
    if (take_job(&run.job, arguments, &error)) {
        status = run_taken_job(&run, &error);
    } else if (run.job.report.signal != 0) {
        terminal_say("stopped while reading the prompts; nothing new was stored");
        status = status_after(run.job.report.signal);
    } else {
        status = command_fail(&error);
    }

    run_job_close(&run.job);
    return status;
}

static void give_up_on_ranks(union sigval unused)
{
    (void)unused;
    terminal_say("the other MPI ranks did not start within %d s", LAUNCHER_START_UP_SECONDS);
    _exit(STATUS_FAILED);
}

static int run_as_rank(const struct arguments *arguments)
{
    /* Signals are caught from the start, since a rank that one kills takes the others with it. */
    struct error error = {0};
    int signal_fd = signals_catch(&error);
    if (signal_fd < 0) {
        return command_fail(&error);
    }

    struct ranks ranks = {.world = launcher_join(give_up_on_ranks)};
    if (ranks.world.rank > 0) {
        struct engine_options engine;
        bool is_read = worker_flags_read(arguments, &engine, &error);
        char *plugin = plugin_flags_find_path(arguments);
        engine.plugin_place = plugin;
        bool ok = ranks_follow(&ranks, is_read ? &engine : NULL, signal_fd, &error);
        free(plugin);
        return ok ? STATUS_DONE : command_fail(&error);
    }

    if (!launcher_check_binding(&ranks.world, &error)) {
        terminal_warn(NULL, error.message);
    }
    if (ranks.world.size == 1) {
        return coordinate(arguments, NULL, signal_fd);
    }

    int status = coordinate(arguments, &ranks, signal_fd);
    ranks_dismiss(&ranks);
    return status;
}

static int start(const struct arguments *arguments)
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
                   "The same command again, or --out alone, resumes the job. With --update, an "
                   "edited job replaces it, and only what changed is computed. Without --out, it "
                   "prints the text and keeps nothing.",
    .example = "sheaf run --model openai-community/gpt2 --prompt 'Once upon a time'\n"
               "sheaf run job.cfg --workers 2 --out runs/first\n"
               "sheaf run --out runs/first\n"
               "sheaf run --out runs/first --update --max-tokens 512\n"
               "mpirun -n 4 --bind-to none sheaf run job.cfg --out runs/first",
    .operand = "[JOB.cfg]",
    .groups = {&job_flags, &setting_flags, &run_flags, &worker_flags, &listen_flags},
    .run = start,
};
