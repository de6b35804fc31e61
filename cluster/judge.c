#include "cluster/judge.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "results/export/registry.h"

/* Exit statuses of `sheaf run`. */
enum {
    RUN_BAD_INPUT = 2,
    RUN_ROWS_FAILED = 3,
};

static bool write_rows(struct reader *job, const char *path, struct error *error)
{
    FILE *file = fopen(path, "we");
    if (file == NULL) {
        return error_set_errno(error, "writing %s", path);
    }

    const struct export_format *format = export_registry_find("continuations", error);
    bool ok = export_results(job, format, (struct export_options){0}, file, error);
    bool is_closed = fclose(file) == 0;
    return ok && (is_closed || error_set_errno(error, "writing %s", path));
}

static bool wait_for_run(pid_t process, const char *model, struct error *error)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(process, &status, 0)) < 0) {
        return error_set_errno(error, "waiting for the scoring job");
    }

    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return code == 0 || code == RUN_ROWS_FAILED ||
           error_set(error, code == RUN_BAD_INPUT ? ERROR_BAD_INPUT : ERROR_SYSTEM,
                     "the texts could not be scored under %s", model);
}

/* With --chat=false, a prompt that was raw text stays so. A conversation is exported as one. */
static bool run(const struct judge *judge, const char *rows, struct error *error)
{
    const char *const words[] = {
        "sheaf",        "run", "--model", judge->model,
        "--prompts",    rows,  "--out",   judge->scratch.job_folder,
        "--chat=false", NULL,
    };

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

    pid_t process = 0;
    errno = posix_spawn(&process, "/proc/self/exe", &actions, NULL, (char *const *)words, environ);
    bool ok = errno == 0 || error_set_errno(error, "starting the scoring job");
    posix_spawn_file_actions_destroy(&actions);
    return ok && wait_for_run(process, judge->model, error);
}

struct reader *judge_score(void *context, struct reader *job, struct error *error)
{
    struct judge *judge = context;
    judge_close(judge);
    if (!scratch_open(&judge->scratch, error)) {
        return NULL;
    }

    char *rows = memory_format("%s/texts.jsonl", judge->scratch.folder);
    bool ok = write_rows(job, rows, error) && run(judge, rows, error);
    free(rows);
    return ok ? reader_open(judge->scratch.job_folder, error) : NULL;
}

void judge_close(struct judge *judge)
{
    scratch_close(&judge->scratch);
    judge->scratch = (struct scratch){0};
}
