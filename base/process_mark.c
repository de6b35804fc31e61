/* A mark is "ID NAMESPACE START": the process's id, the namespace of that id, and its start time.
 */
#include "base/process_mark.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum {
    STAT_LIMIT_BYTES = 4096,
    FIELDS_FROM_STATE_TO_START = 19,
};

struct process {
    bool is_zombie;
    unsigned long long start_ticks; /* 0 if the process cannot be seen */
};

static struct process read_process(long id)
{
    char *path = memory_format("/proc/%ld/stat", id);
    char *text = file_read_text(path, STAT_LIMIT_BYTES);

    /* The state follows the program's name, which is in brackets and may hold any character. */
    const char *name_end = strrchr(text, ')');
    const char *field = name_end ? strchr(name_end, ' ') : NULL;
    struct process process = {.is_zombie = field && field[1] == 'Z'};
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_START; i++) {
        field = strchr(field + 1, ' ');
    }
    process.start_ticks = field ? strtoull(field, NULL, 10) : 0;

    free(text);
    free(path);
    return process;
}

/* 0 if unknown. */
static unsigned long long own_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

char *process_mark_own(void)
{
    long id = getpid();
    return memory_format("%ld %llu %llu", id, own_namespace(), read_process(id).start_ticks);
}

enum process_fate process_mark_fate(const char *mark)
{
    char *next;
    long id = strtol(mark, &next, 10);
    unsigned long long namespace = strtoull(next, &next, 10);
    unsigned long long start_ticks = strtoull(next, &next, 10);
    if (id <= 0 || start_ticks == 0 || namespace == 0 || namespace != own_namespace()) {
        return PROCESS_UNKNOWN;
    }

    struct process process = read_process(id);
    if (process.start_ticks == 0) {
        /* /proc may hide the processes of other users. */
        return kill((pid_t)id, 0) != 0 && errno == ESRCH ? PROCESS_ENDED : PROCESS_UNKNOWN;
    }
    return process.start_ticks == start_ticks && !process.is_zombie ? PROCESS_ALIVE : PROCESS_ENDED;
}
