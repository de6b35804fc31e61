#include "cli/display/failures_display.h"

#include <inttypes.h>

#include "cli/display/terminal.h"
#include "results/failures.h"

enum {
    SHOWN_GROUPS = 5
};

void failures_display_say(const char *folder)
{
    struct error error;
    struct failures failures = {0};
    if (!failures_read(folder, &failures, &error)) {
        terminal_warn(NULL, error.message);
        failures_free(&failures);
        return;
    }

    uint64_t others = 0;
    for (size_t i = 0; i < failures.count; i++) {
        const struct failure_group *group = &failures.groups[i];
        if (i < SHOWN_GROUPS) {
            terminal_say("%" PRIu64 " with %s, %s row \"%s\": %s", group->count, group->code,
                         group->count == 1 ? "in" : "as in", group->id, group->message);
        } else {
            others += group->count;
        }
    }
    if (others > 0) {
        terminal_say("%" PRIu64 " with other errors", others);
    }

    terminal_say("`sheaf export %s --failed` shows each error; --retry-failed runs those rows "
                 "again, and --update does after an edit of them or of the settings",
                 folder);
    failures_free(&failures);
}
