#include "cli/flags/http_flags.h"

#include <stdlib.h>
#include <string.h>

#include "job/path.h"

enum {
    MOST_REQUESTS_PER_MINUTE = 1000 * 1000 * 1000
};

static const struct http_limits default_limits = {
    .requests_per_minute = 60000,
    .file_bytes = 2ULL << 30,
    .owner_bytes = 20ULL << 30,
    .reserved_bytes = 1ULL << 30,
};

static const struct flag flags[] = {
    {"http", "[HOST:]PORT", "serve OpenAI's API and a status page; a PORT alone is loopback"},
    {"http-model", "[NAME=]MODEL",
     "a model that HTTP clients may use, and their name for it; repeat it for several"},
    {"http-certificate", "FILE", "serve HTTPS with this PEM certificate, and any chain after it"},
    {"http-key", "FILE", "the certificate's private key, in PEM"},
    {"http-behind-proxy", NULL, "allow plain HTTP beyond loopback, as a proxy provides TLS"},
    {"http-rate", "N", "requests a minute for each owner (default: 60000)"},
    {"http-file-size", "SIZE", "the largest file that may be uploaded (default: 2G)"},
    {"http-owner-size", "SIZE", "the room for each owner's files (default: 20G)"},
    {"http-free-disk", "SIZE", "how much of the disk uploads must leave free (default: 1G)"},
};

const struct flag_group http_flags = FLAG_GROUP("HTTP", flags);

static bool read_models(const struct arguments *arguments, struct served_models *models,
                        struct model_roots *roots, struct error *error)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (strcmp(flag->name, "http-model") != 0) {
            continue;
        }

        /* An origin is a file's path and then a line, so it has that file's folder. */
        char *folder = flag->origin ? path_folder_of(flag->origin) : NULL;
        bool ok = served_models_add(models, flag->value, folder, roots, error);
        free(folder);
        if (!ok) {
            error_prefix(error, "--http-model");
            return arguments_blame(arguments, flag->name, error);
        }
    }

    return models->count > 0 ||
           error_set(error, ERROR_BAD_INPUT, "--http needs an --http-model for clients to use");
}

bool http_flags_read(const struct arguments *arguments, struct http_options *out,
                     struct served_models *models, struct model_roots *roots, struct error *error)
{
    *out = (struct http_options){
        .address = arguments_text(arguments, "http"),
        .certificate_file = arguments_text(arguments, "http-certificate"),
        .key_file = arguments_text(arguments, "http-key"),
        .is_behind_proxy = arguments_switch(arguments, "http-behind-proxy"),
        .site = {.models = models, .limits = default_limits},
    };
    if (!out->address) {
        return arguments_refuse_group(arguments, &http_flags, "without --http", error);
    }

    struct http_limits *limits = &out->site.limits;
    return arguments_check_single(arguments, "http", error) &&
           arguments_number(arguments, "http-rate", 1, MOST_REQUESTS_PER_MINUTE,
                            &limits->requests_per_minute, error) &&
           arguments_bytes(arguments, "http-file-size", &limits->file_bytes, error) &&
           arguments_bytes(arguments, "http-owner-size", &limits->owner_bytes, error) &&
           arguments_bytes(arguments, "http-free-disk", &limits->reserved_bytes, error) &&
           read_models(arguments, models, roots, error);
}
