#include "cli/flags/worker_flags.h"

#include <string.h>

enum {
    MOST_THREADS = 1024,
    MOST_BATCH = 65536,
    HIGHEST_DEVICE = 1023,
};

static const struct flag flags[] = {
    {"threads", "N", "threads for each worker (default: the usable cores, divided among them)"},
    {"max-batch", "N", "the most sequences that a worker runs at once"},
    {"memory", "SIZE",
     "memory for each worker's weights and cache, such as 8G (default: 80% of what is "
     "available, divided among them)"},
    {"isa", FLAG_CHOICES, "the instruction set of the kernels (default: auto)"},
    {"device", "N", "the GPU for the cuda backend (default: a host's workers take them in turn)"},
    {"no-prefix-cache", NULL, "compute each prompt in full, even where prompts begin alike"},
    {"profile", NULL, "log where each worker's time went, when it leaves a job"},
};

static const char *isa_at(const char *flag, size_t index)
{
    (void)flag;
    return isa_choice_at(index);
}

const struct flag_group worker_flags = {"Worker flags (they never change a result)", flags,
                                        ARRAY_LENGTH(flags), .choice_at = isa_at};

bool worker_flags_read(const struct arguments *arguments, struct engine_options *out,
                       struct error *error)
{
    *out = (struct engine_options){0};
    if (arguments_switch(arguments, "no-prefix-cache")) {
        out->disabled_sharing = SHARING_PREFIXES | SHARING_DUPLICATE_LANES;
    }
    out->logs_profile = arguments_switch(arguments, "profile");
    const char *isa = arguments_text(arguments, "isa");
    out->device.is_named = arguments_text(arguments, "device") != NULL;

    return arguments_number(arguments, "threads", 1, MOST_THREADS, &out->threads, error) &&
           arguments_number(arguments, "max-batch", 1, MOST_BATCH, &out->max_batch, error) &&
           arguments_bytes(arguments, "memory", &out->memory_bytes, error) &&
           arguments_number(arguments, "device", 0, HIGHEST_DEVICE, &out->device.number, error) &&
           isa_parse(isa ? isa : "auto", &out->isa, error);
}

bool worker_flags_check_backend(const struct arguments *arguments, const char *backend,
                                struct error *error)
{
    return strcmp(backend, "cuda") == 0 ||
           arguments_refuse(arguments, "device", "unless the job's backend is cuda", error);
}

bool worker_flags_read_tags(const struct arguments *arguments, const char *name,
                            struct worker_tags *tags, struct error *error)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (strcmp(flag->name, name) == 0 && !worker_tags_add(tags, flag->value, error)) {
            error_prefix(error, "--%s", name);
            return arguments_blame(arguments, name, error);
        }
    }
    return true;
}
