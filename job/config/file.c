#include "job/config/file.h"

#include "job/config/config_file.h"
#include "job/config/constraint_input.h"
#include "job/config/file_value.h"

struct reading {
    job_key_check *check;
    struct job_spec *spec;
};

static bool set_key(void *context, const struct config_entry *entry, struct error *error)
{
    const struct reading *reading = context;
    if (reading->check && !reading->check(entry->key, error)) {
        return false;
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
    struct reading reading = {check, spec};
    struct config_visitor visitor = {
        .syntax_hint = "a job file has entries such as  model = \"name\";  top_p = 0.9;  "
                       "stop = [\"a\", \"b\"];",
        .visit = set_key,
        .context = &reading,
    };
    return config_file_read(path, &visitor, error);
}
