/* Naming a process so that another under the same kernel can tell later whether it still lives.
 * An id alone will not do: ids are used again, and each container has its own. */
#pragma once

enum process_fate {
    PROCESS_UNKNOWN, /* it is in another container, is hidden, or the text is no mark */
    PROCESS_ALIVE,
    PROCESS_ENDED,
};

/* One line without its end, to free(). */
char *process_mark_own(void);

enum process_fate process_mark_fate(const char *mark);
