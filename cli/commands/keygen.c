/* sheaf keygen: the keys of a daemon, its clients and its workers. */
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "transport/keys.h"

static const struct flag flags[] = {
    {"client", "NAME", "add one more client's key to DIR, as client-NAME/"},
    {"worker", "NAME", "add one more worker's key to DIR, as worker-NAME/"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static bool create(const char *folder, struct error *error)
{
    if (!keys_create(folder, error)) {
        return false;
    }
    fprintf(stderr,
            "Give each role its own folder as --keys:\n"
            "  %s/server  for sheaf serve and sheaf run --listen\n"
            "  %s/client  for sheaf submit, status, fetch and the like\n"
            "  %s/worker  for sheaf worker\n",
            folder, folder, folder);
    return true;
}

static bool add(const char *folder, const struct given_flag *flag, struct error *error)
{
    enum peer_role role = strcmp(flag->name, "client") == 0 ? ROLE_CLIENT : ROLE_WORKER;
    if (!keys_add(folder, role, flag->value, error)) {
        return false;
    }
    fprintf(stderr, "Give %s/%s-%s as --keys. To revoke it, delete %s/server/%ss/%s.pub\n", folder,
            flag->name, flag->value, folder, flag->name, flag->value);
    return true;
}

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    const char *folder = arguments->operand;

    bool ok = *folder != '\0' || error_set(&error, ERROR_BAD_INPUT, "the folder's name is empty");
    if (ok && arguments->flag_count == 0) {
        ok = create(folder, &error);
    }
    for (size_t i = 0; ok && i < arguments->flag_count; i++) {
        ok = add(folder, &arguments->flags[i], &error);
    }
    return ok ? STATUS_DONE : command_fail(&error);
}

const struct command command_keygen = {
    .name = "keygen",
    .summary = "make the keys of a daemon, its clients and its workers",
    .description = "Makes server/, client/ and worker/ in DIR, and never overwrites a key. "
                   "Deleting a public key from server/ revokes it, also while the daemon runs.",
    .example = "sheaf keygen keys\nsheaf keygen keys --worker node7",
    .operand = "DIR",
    .groups = {&group},
    .run = run,
};
