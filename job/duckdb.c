#include "job/duckdb.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"

static const char settings[] = "SET autoinstall_known_extensions = false;"
                               "SET autoload_known_extensions = false;"
                               "SET enable_external_file_cache = false;"
                               "SET enable_progress_bar = false;"
                               "SET temp_directory = '';"
                               "SET memory_limit = '8GiB';"
                               "SET threads = 1;"
                               "SET TimeZone = 'UTC';";

struct duckdb {
    pid_t id; /* 0 unless it has started, and has not been waited for */
    FILE *stream;
    int script;
    int messages; /* its standard error */

    bool blocks_pipe_signal;
    sigset_t earlier_mask;
};

/* Starting */

static char *find_program(void)
{
    const char *named = getenv("SHEAF_DUCKDB");
    if (named && named[0]) {
        return memory_copy_string(named);
    }

    char *own = realpath("/proc/self/exe", NULL);
    char *beside = own ? memory_format("%s/%s", dirname(own), SHEAF_DUCKDB_FROM_PROGRAM) : NULL;
    free(own);
    if (beside && file_exists(beside)) {
        return beside;
    }
    free(beside);
    return memory_copy_string("duckdb");
}

static bool spawn(struct duckdb *process, int input, int output, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, process->messages, STDERR_FILENO);

    /* A command line is too short for the statements of a wide table, and the launcher that pip
     * installs does not pass descriptors on. So DuckDB opens this process's file of them. */
    char *script = memory_format("/proc/%d/fd/%d", (int)getpid(), process->script);
    char *program = find_program();
    const char *words[] = {program,     "-no-init", "-batch", "-bail", "-list",
                           "-noheader", "-f",       script,   NULL};
    int failure =
        posix_spawnp(&process->id, program, &actions, NULL, (char *const *)words, environ);
    if (failure != 0) {
        process->id = 0;
        error_set(error, ERROR_SYSTEM,
                  "Parquet needs DuckDB's program, and %s cannot be run: %s; install pipx, run "
                  "`pipx install duckdb-cli==2.0.1 && pipx ensurepath` and open a new shell, or "
                  "give the program's path in SHEAF_DUCKDB",
                  program, strerror(failure));
    }

    free(program);
    free(script);
    posix_spawn_file_actions_destroy(&actions);
    return failure == 0;
}

/* DuckDB's program reads its script by lines, even within quotes. It drops one carriage return at
 * the end of each, and at U+0003 it drops the statement and takes what follows as commands. */
static bool write_script(int script, const char *sql, struct error *error)
{
    if (strchr(sql, '\x03')) {
        return error_set(error, ERROR_BAD_INPUT,
                         "DuckDB cannot take a field whose name holds U+0003; rename it");
    }

    struct buffer text = {0};
    for (const char *at = sql; *at; at++) {
        if (at[0] == '\r' && at[1] == '\n') {
            buffer_append_byte(&text, '\r');
        }
        buffer_append_byte(&text, *at);
    }
    bool ok = dprintf(script, "%s\n%s\n;\n", settings, buffer_string(&text)) >= 0 ||
              error_set_errno(error, "starting DuckDB");
    buffer_free(&text);
    return ok;
}

/* If the caller `reads` the stream, the file is the process's input, and otherwise its output. */
static bool start(struct duckdb *process, const char *sql, int file, bool reads,
                  struct error *error)
{
    int ends[2];
    process->script = memfd_create("duckdb-script", MFD_CLOEXEC);
    process->messages = memfd_create("duckdb-messages", MFD_CLOEXEC);
    if (process->script < 0 || process->messages < 0) {
        return error_set_errno(error, "starting DuckDB");
    }
    if (!write_script(process->script, sql, error)) {
        return false;
    }
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return error_set_errno(error, "starting DuckDB");
    }

    int own_end = reads ? ends[0] : ends[1];
    int other_end = reads ? ends[1] : ends[0];
    process->stream = fdopen(own_end, reads ? "r" : "w");

    bool ok = false;
    if (!process->stream) {
        error_set_errno(error, "starting DuckDB");
        close(own_end);
    } else if (reads) {
        ok = spawn(process, file, other_end, error);
    } else {
        ok = spawn(process, other_end, file, error);
    }
    close(other_end);
    return ok;
}

static struct duckdb *create(const char *sql, int file, bool reads, struct error *error)
{
    struct duckdb *process = memory_allocate(1, sizeof *process);
    if (!start(process, sql, file, reads, error)) {
        duckdb_abort(process);
        return NULL;
    }
    return process;
}

static sigset_t pipe_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    return signals;
}

struct duckdb *duckdb_start_reading(const char *sql, int file, struct error *error)
{
    return create(sql, file, true, error);
}

struct duckdb *duckdb_start_writing(const char *sql, int file, struct error *error)
{
    struct duckdb *process = create(sql, file, false, error);
    if (process) {
        sigset_t signals = pipe_signal();
        pthread_sigmask(SIG_BLOCK, &signals, &process->earlier_mask);
        process->blocks_pipe_signal = true;
    }
    return process;
}

FILE *duckdb_stream(const struct duckdb *process)
{
    return process->stream;
}

/* Ending */

/* False if a read or a write has failed. */
static bool close_stream(struct duckdb *process)
{
    bool ok = !ferror(process->stream);
    ok = fclose(process->stream) == 0 && ok;
    process->stream = NULL;

    if (process->blocks_pipe_signal) {
        sigset_t signals = pipe_signal();
        sigtimedwait(&signals, NULL, &(struct timespec){0});
        pthread_sigmask(SIG_SETMASK, &process->earlier_mask, NULL);
    }
    return ok;
}

static bool await_exit(struct duckdb *process, int *status)
{
    pid_t ended = waitpid(process->id, status, 0);
    while (ended < 0 && errno == EINTR) {
        ended = waitpid(process->id, status, 0);
    }
    process->id = 0;
    return ended > 0;
}

static bool check_exit(const struct duckdb *process, int status, struct error *error)
{
    if (WIFSIGNALED(status)) {
        return error_set(error, ERROR_SYSTEM, "DuckDB was ended by signal %d (%s)",
                         WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    if (WEXITSTATUS(status) == 0) {
        return true;
    }

    /* Its later lines quote the statement, and advise on settings that the user cannot change. */
    char text[ERROR_MESSAGE_BYTES] = "";
    if (pread(process->messages, text, sizeof text - 1, 0) <= 0) {
        return error_set(error, ERROR_SYSTEM, "DuckDB exited with status %d", WEXITSTATUS(status));
    }
    size_t size = utf8_valid_prefix(text, strcspn(text, "\n"));
    return error_set(error, ERROR_BAD_INPUT, "DuckDB: %.*s", (int)size, text);
}

bool duckdb_finish(struct duckdb *process, struct error *error)
{
    int status = 0;
    bool is_whole = close_stream(process);
    bool ok = (await_exit(process, &status) || error_set_errno(error, "waiting for DuckDB")) &&
              check_exit(process, status, error) &&
              (is_whole || error_set(error, ERROR_SYSTEM, "the pipe to DuckDB was interrupted"));
    duckdb_abort(process);
    return ok;
}

void duckdb_abort(struct duckdb *process)
{
    if (!process) {
        return;
    }

    if (process->id > 0) {
        int status = 0;
        kill(process->id, SIGKILL);
        await_exit(process, &status);
    }
    if (process->stream) {
        close_stream(process);
    }
    if (process->script >= 0) {
        close(process->script);
    }
    if (process->messages >= 0) {
        close(process->messages);
    }
    free(process);
}

/* Quoting */

static void append_quoted(struct buffer *sql, const char *text, char quote)
{
    buffer_append_byte(sql, quote);
    for (const char *at = text; *at; at++) {
        if (*at == quote) {
            buffer_append_byte(sql, quote);
        }
        buffer_append_byte(sql, *at);
    }
    buffer_append_byte(sql, quote);
}

void duckdb_append_string(struct buffer *sql, const char *text)
{
    append_quoted(sql, text, '\'');
}

void duckdb_append_name(struct buffer *sql, const char *name)
{
    append_quoted(sql, name, '"');
}
