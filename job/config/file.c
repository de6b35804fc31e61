#include "job/config/file.h"

#include <string.h>

#include "job/config/choice_file.h"
#include "job/config/config_file.h"
#include "job/config/constraint_input.h"
#include "job/config/file_value.h"
#include "job/plugin/spec_plugin.h"

struct reading {
    job_key_check *check;
    struct job_spec *spec;
    bool has_choice;
    bool has_choice_file;
};

static bool set_key(void *context, const struct config_entry *entry, struct error *error)
{
    struct reading *reading = context;
    if (reading->check && !reading->check(entry->key, error)) {
        return false;
    }

    /* One that the spec has already is the command line's, which comes before the file's. */
    if (strcmp(entry->key, "plugin") == 0) {
        return reading->spec->plugin ||
               spec_plugin_read(reading->spec, entry->value, entry->folder, error);
    }

    bool is_choice_file = strcmp(entry->key, "choice_file") == 0;
    reading->has_choice_file |= is_choice_file;
    reading->has_choice |= strcmp(entry->key, "choice") == 0;
    if (reading->has_choice && reading->has_choice_file) {
        return choice_file_refuse_both(error);
    }
    if (is_choice_file) {
        return choice_file_apply(reading->spec, entry->value, entry->folder, error);
    }

    json_t *value = json_deep_copy(entry->value);
    bool ok = file_value_resolve(entry->key, value, entry->folder, error) &&
              constraint_input_resolve(entry->key, value, entry->folder, error) &&
              job_spec_set(reading->spec, entry->key, value, entry->folder, error);
    if (ok) {
        job_spec_note_places(reading->spec, entry->places);
    }
    json_decref(value);
    return ok;
}

bool job_file_read(const char *path, job_key_check *check, struct job_spec *spec,
                   struct error *error)
{
    struct reading reading = {.check = check, .spec = spec};
    struct config_visitor visitor = {
        .syntax_hint = "a job file has entries such as  model = \"name\";  top_p = 0.9;  "
                       "stop = [\"a\", \"b\"];",
        .visit = set_key,
        .context = &reading,
        .first_key = "plugin",
    };
    return config_file_read(path, &visitor, error);
}
