#include "cli/flags/misplaced_flag.h"

#include <stdlib.h>
#include <string.h>

#include "cli/commands/registry.h"
#include "cli/flags/job_flags.h"

static bool takes_beside_job(const struct command *command, const char *spelling)
{
    size_t count = 0;
    struct known_flag *flags = flag_list(command->groups, &count);

    bool takes_job = false;
    bool takes_flag = false;
    for (size_t i = 0; i < count; i++) {
        if (flags[i].group == &job_flags || flags[i].group == &setting_flags) {
            takes_job = true;
        } else if (strcmp(flags[i].spelling, spelling) == 0) {
            takes_flag = true;
        }
    }
    free(flags);
    return takes_job && takes_flag;
}

bool misplaced_flag_check(const char *key, struct error *error)
{
    char *spelling = memory_format("--%s", key);
    flag_respell(spelling, '_', '-');

    bool ok = true;
    for (size_t i = 0; ok && command_at(i); i++) {
        if (takes_beside_job(command_at(i), spelling)) {
            ok = error_set(error, ERROR_BAD_INPUT,
                           "\"%s\" is a flag of `sheaf %s`, not part of a job; give %s on the "
                           "command line",
                           key, command_at(i)->name, spelling);
        }
    }
    free(spelling);
    return ok;
}
