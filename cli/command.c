#include "cli/command.h"

#include <string.h>

#include "cli/display/terminal.h"

bool command_parse(const struct command *command, size_t count, char *const *words,
                   struct arguments *out, struct error *error)
{
    bool ok = arguments_parse(command->groups, count, words, out, error);
    if (!ok || out->wants_help) {
        return ok;
    }

    if (command->operand && command->operand[0] != '[' && !out->operand) {
        return error_set(error, ERROR_BAD_INPUT, "%s needs %s", command->name, command->operand);
    }
    bool takes_many = command->operand && strstr(command->operand, "...");
    size_t most = command->operand ? 1 : 0;
    return takes_many || out->operand_count <= most ||
           error_set(error, ERROR_BAD_INPUT,
                     "unexpected argument \"%s\"; a value with spaces needs quotes",
                     out->operands[most]);
}

int command_status_for(const struct error *error)
{
    switch (error->code) {
    case ERROR_BAD_INPUT:
    case ERROR_BAD_ROW:
    case ERROR_BAD_SETTING:
    case ERROR_BAD_TOKEN:
    case ERROR_PROMPT_TOO_LONG:
        return STATUS_BAD_USAGE;
    default:
        return STATUS_FAILED;
    }
}

int command_fail(const struct error *error)
{
    terminal_say_error(error->message);
    return command_status_for(error);
}
