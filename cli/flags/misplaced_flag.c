#include "cli/flags/misplaced_flag.h"

#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/flags/job_flags.h"

static bool group_has(const struct flag_group *group, const char *spelling)
{
    bool is_found = false;
    struct flag flag;
    for (size_t i = 0; !is_found && flag_group_at(group, i, &flag); i++) {
        char *known = flag_spelling(flag.name);
        is_found = strcmp(known, spelling) == 0;
        free(known);
    }
    return is_found;
}

static bool takes_beside_job(const struct command *command, const char *spelling)
{
    bool takes_job = false;
    bool takes_flag = false;
    for (size_t g = 0; g < COMMAND_GROUP_LIMIT && command->groups[g]; g++) {
        const struct flag_group *group = command->groups[g];
        if (group == &job_flags || group == &setting_flags) {
            takes_job = true;
        } else if (group_has(group, spelling)) {
            takes_flag = true;
        }
    }
    return takes_job && takes_flag;
}

bool misplaced_flag_check(const char *key, struct error *error)
{
    char *spelling = flag_spelling(key);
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
