#include "job/plugin/spec_plugin.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/path.h"
#include "job/plugin/sealed_plugin.h"
#include "job/prompts/vllm_settings.h"
#include "proto/framing.h"

static bool check_names(const struct plugin *plugin, struct error *error)
{
    static const char *const reserved[] = {"name",   "grid", "points",       "choice_file",
                                           "values", "help", "plugin_sha256"};
    for (size_t i = 0; i < plugin->rule.settings.count; i++) {
        const char *name = plugin->rows[i].name;
        bool is_taken = job_spec_is_key(name) || vllm_settings_has(name);
        for (size_t j = 0; j < ARRAY_LENGTH(reserved); j++) {
            is_taken |= strcmp(name, reserved[j]) == 0;
        }
        if (is_taken) {
            return error_set(error, ERROR_BAD_INPUT,
                             "the plug-in's setting %s has a name that means something else in a "
                             "job",
                             name);
        }
    }
    return true;
}

bool spec_plugin_adopt(struct job_spec *spec, const Sheaf__SealedPlugin *entry, const char *path,
                       struct error *error)
{
    struct plugin *plugin = NULL;
    bool ok = sealed_plugin_describe(entry, &plugin, error) && check_names(plugin, error) &&
              (json_object_set_new(spec->keys, "plugin", json_string(path)) == 0 ||
               error_set(error, ERROR_BAD_INPUT, "the plug-in's path is not valid UTF-8"));
    if (!ok) {
        plugin_release(plugin);
        return false;
    }

    plugin_release(spec->plugin);
    sheaf__sealed_plugin__free_unpacked(spec->sealed_plugin, NULL);
    spec->plugin = plugin;
    spec->sealed_plugin = framing_copy(&entry->base);
    spec->plugin_file = NULL;
    return true;
}

bool spec_plugin_read(struct job_spec *spec, const json_t *path, const char *folder,
                      struct error *error)
{
    if (json_string_length(path) == 0) {
        return error_set(error, ERROR_BAD_INPUT, "plugin: expected the path of one file, in UTF-8");
    }

    char *resolved = path_resolve(json_string_value(path), folder);
    Sheaf__SealedPlugin *entry = sealed_plugin_read(resolved, error);
    bool ok = entry && spec_plugin_adopt(spec, entry, resolved, error);
    if (ok) {
        spec->plugin_file = json_string_value(json_object_get(spec->keys, "plugin"));
    }
    sheaf__sealed_plugin__free_unpacked(entry, NULL);
    free(resolved);
    return ok;
}

bool spec_plugin_check_named(const struct job_spec *spec, struct error *error)
{
    return !spec->plugin || spec->plugin_file ||
           spec_plugin_refuse_unnamed(spec->sealed_plugin, error);
}

bool spec_plugin_refuse_unnamed(const Sheaf__SealedPlugin *entry, struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT,
                     "the job uses the plug-in %s, and Sheaf runs no code that only a stored job "
                     "names; if you trust that file, give its path as --plugin",
                     entry->name ? entry->name : "");
}
