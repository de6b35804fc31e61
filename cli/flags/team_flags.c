#include "cli/flags/team_flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/flags/network_flags.h"

static const struct flag flags[] = {
    {"admin", "NAME",
     "a user, key or token that may see and change every job, beside you and root; repeatable"},
    {"max-priority", "N",
     "the highest priority that counts against other owners' jobs, unless an administrator names "
     "it (default: 0)"},
};

const struct flag_group team_flags = FLAG_GROUP("Team flags", flags);

bool team_flags_read(const struct arguments *arguments, struct team *out, struct error *error)
{
    const char **admins = memory_allocate(arguments->flag_count, sizeof *admins);
    *out = (struct team){.admins = admins};

    for (size_t i = 0; i < arguments->flag_count; i++) {
        const char *name = arguments->flags[i].value;
        if (strcmp(arguments->flags[i].name, "admin") != 0) {
            continue;
        }
        if (name[0] == '\0' || strlen(name) > OWNER_NAME_BYTES || strchr(name, ',')) {
            error_set(
                error, ERROR_BAD_INPUT,
                "--admin takes one name of up to %d bytes, not \"%.100s\"; repeat it for more",
                OWNER_NAME_BYTES, name);
            return arguments_blame(arguments, "admin", error);
        }
        admins[out->admin_count++] = name;
    }

    size_t most = 0;
    bool ok = arguments_number(arguments, "max-priority", 0, PRIORITY_LIMIT, &most, error);
    out->max_priority = (int)most;
    return ok;
}

void team_flags_free(struct team *team)
{
    free((void *)team->admins);
}
