/* sheaf restore: undoes the last update of a job folder. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/display/terminal.h"
#include "daemon/service/state.h"
#include "store/update/update.h"

static struct store *open_folder(const char *folder, struct error *error)
{
    if (!file_is_folder(folder)) {
        error_set(error, ERROR_BAD_INPUT, "%s is not a job folder", folder);
        return NULL;
    }
    return state_check_outside(folder, error) ? store_open(folder, error) : NULL;
}

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    const char *folder = arguments->operand;
    struct store *store = open_folder(folder, &error);
    bool ok = store && update_restore(store, &error) && store_finish(store, &error);
    if (ok) {
        struct totals totals = store_totals(store);
        terminal_say("%s has its previous job again, with %" PRIu64 " of %" PRIu64
                     " results and the digest %s; the same command undoes this",
                     folder, totals.done, totals.total, hash_format(totals.digest).digits);
    }

    store_close(store);
    return ok ? STATUS_DONE : command_fail(&error);
}

const struct command command_restore = {
    .name = "restore",
    .summary = "bring back the job that a folder had before its last --update",
    .description = "The two jobs change places, so nothing is lost, and the same command again "
                   "brings back the edited one.",
    .example = "sheaf restore runs/first",
    .operand = "DIR",
    .run = run,
};
