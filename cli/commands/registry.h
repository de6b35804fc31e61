/* The registry of commands, in the order of help. */
#pragma once

#include "cli/command.h"

/* Count up from 0 until it gives NULL. */
const struct command *command_at(size_t index);
