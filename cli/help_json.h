/* `sheaf --help=json`: the tables of commands and flags, for programs that drive Sheaf. */
#pragma once

/* Prints one object on standard output, with a list of flags for each command. */
void help_json_print(void);
