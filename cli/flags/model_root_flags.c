#include "cli/flags/model_root_flags.h"

static const struct flag model_root_flag = {
    "model-root", "DIR",
    "a folder in which jobs' models may lie; repeat it for several (default: hub names "
    "only)"};

const struct flag_group model_root_flags = {
    .title = "Models", .flags = &model_root_flag, .count = 1};

bool model_root_flags_read(const struct arguments *arguments, struct model_roots *out,
                           struct error *error)
{
    *out = (struct model_roots){0};
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (flag->group == &model_root_flags && !model_roots_add(out, flag->value, error)) {
            return arguments_blame(arguments, flag->name, error);
        }
    }
    return true;
}
