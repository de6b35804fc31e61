/* The registry of commands. */
#include "cli/command.h"

extern const struct command command_run;
extern const struct command command_explain;
extern const struct command command_pull;
extern const struct command command_export;
extern const struct command command_status;
extern const struct command command_verify;
extern const struct command command_keygen;
extern const struct command command_tokenize;
extern const struct command command_worker;
extern const struct command command_child;

/* clang-format off */
static const struct command *const commands[] = {
    &command_run,
    &command_explain,
    &command_pull,
    &command_export,
    &command_status,
    &command_verify,
    &command_keygen,
    &command_tokenize,
    &command_worker,
    &command_child,
    NULL,
};
/* clang-format on */

const struct command *command_at(size_t index)
{
    return commands[index];
}
