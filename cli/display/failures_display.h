/* The commonest errors of a job, for the end of its summary. */
#pragma once

/* Says them on standard error, each with a row that has it, and then how to see them all. */
void failures_display_say(const char *folder);
