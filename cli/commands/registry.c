#include "cli/commands/registry.h"

extern const struct command command_run;
extern const struct command command_check;
extern const struct command command_restore;
extern const struct command command_explain;
extern const struct command command_pull;
extern const struct command command_export;
extern const struct command command_report;
extern const struct command command_status;
extern const struct command command_verify;
extern const struct command command_keygen;
extern const struct command command_token;
extern const struct command command_tokenize;
extern const struct command command_watermark_key;
extern const struct command command_detect;
extern const struct command command_serve;
extern const struct command command_submit;
extern const struct command command_wait;
extern const struct command command_fetch;
extern const struct command command_cancel;
extern const struct command command_resume;
extern const struct command command_remove;
extern const struct command command_drain;
extern const struct command command_worker;
extern const struct command command_child;

/* clang-format off */
static const struct command *const commands[] = {
    &command_run,
    &command_check,
    &command_restore,
    &command_explain,
    &command_pull,
    &command_export,
    &command_report,
    &command_status,
    &command_verify,
    &command_keygen,
    &command_token,
    &command_tokenize,
    &command_watermark_key,
    &command_detect,
    &command_serve,
    &command_submit,
    &command_wait,
    &command_fetch,
    &command_cancel,
    &command_resume,
    &command_remove,
    &command_drain,
    &command_worker,
    &command_child,
    NULL,
};
/* clang-format on */

const struct command *command_at(size_t index)
{
    return commands[index];
}
