/* The sections COMMANDS and SETTINGS of the man page, in roff. sheaf.1.in has the others. */
#pragma once

#include <stdio.h>

void man_page_print(FILE *stream);
