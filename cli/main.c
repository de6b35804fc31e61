/* Finds the command that a command line names, and runs it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/commands/registry.h"
#include "cli/display/terminal.h"
#include "cli/flags/config_flags.h"
#include "cli/flags/misplaced_flag.h"
#include "cli/flags/plugin_flags.h"
#include "cli/help.h"
#include "cli/help_json.h"
#include "cluster/launcher.h"

static const struct command *find_command(const char *name, struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (size_t i = 0; command_at(i); i++) {
        const struct command *command = command_at(i);
        if (strcmp(command->name, name) == 0) {
            return command;
        }
        if (command->summary) {
            suggest_offer(&suggestion, command->name);
        }
    }
    suggest_fail(&suggestion, "command", ERROR_BAD_INPUT, error);
    return NULL;
}

static int run_command(const struct command *command, size_t count, char *const *words)
{
    struct error error = {0};
    struct arguments arguments;
    int status = STATUS_DONE;

    struct plugin_command extended;
    bool is_parsed = plugin_command_parse(command, count, words, &extended, &arguments, &error);
    arguments.check_job_key = misplaced_flag_check;
    if ((!is_parsed || arguments.wants_help) && launcher_has_mpi() && launcher_is_follower()) {
        /* Rank 0 has the same words, and answers for all. */
    } else if (!is_parsed) {
        status = command_fail(&error);
        terminal_say("see `sheaf %s --help`", command->name);
    } else if (arguments.wants_help) {
        help_print_command(stdout, &extended.command);
    } else if (!config_flags_apply(command, &arguments, &error)) {
        status = command_fail(&error);
    } else {
        status = command->run(&arguments);
    }
    arguments_free(&arguments);
    plugin_command_free(&extended);
    return status;
}

static int dispatch(size_t count, char *const *words)
{
    if (count == 0) {
        help_print_overview(stderr);
        return STATUS_BAD_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("sheaf " SHEAF_VERSION);
        return STATUS_DONE;
    }

    if (strcmp(words[0], "--help=json") == 0) {
        help_json_print();
        return STATUS_DONE;
    }

    bool wants_help = strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
                      strcmp(words[0], "help") == 0;
    if (wants_help && count == 1) {
        help_print_overview(stdout);
        return STATUS_DONE;
    }

    struct error error = {0};
    const struct command *command = find_command(words[wants_help ? 1 : 0], &error);
    if (!command) {
        int status = command_fail(&error);
        terminal_say("see `sheaf --help`");
        return status;
    }
    if (wants_help) {
        help_print_command(stdout, command);
        return STATUS_DONE;
    }
    return run_command(command, count - 1, words + 1);
}

/* Otherwise the next file to be opened would take a closed stream's number, and get what is
 * printed. Each is opened the wrong way round, so that using it still fails. */
static void occupy_closed_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) {
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    int status = dispatch(argc > 0 ? (size_t)argc - 1 : 0, argv + 1);

    /* Output that a full disk swallowed must not pass for success. */
    bool output_lost = fflush(stdout) != 0 || ferror(stdout);
    if (output_lost && (status == STATUS_DONE || status == STATUS_ROWS_FAILED)) {
        struct error error = {0};
        error_set_errno(&error, "writing to standard output");
        return command_fail(&error);
    }
    return status;
}
