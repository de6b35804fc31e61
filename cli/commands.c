/* The registry of commands. */
#include "cli/command.h"

/* clang-format off */
static const struct command *const commands[] = {
    NULL,
};
/* clang-format on */

const struct command *command_at(size_t index)
{
    return commands[index];
}
