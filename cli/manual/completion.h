/* The bash functions from which completion.bash learns the commands, flags and settings. */
#pragma once

#include <stdio.h>

void completion_print(FILE *stream);
