#include "job/file.h"

#include "job/config/config_file.h"
#include "job/config/constraint_input.h"

static bool set_key(void *spec, const struct config_entry *entry, struct error *error)
{
    json_t *value = json_deep_copy(entry->value);
    bool ok = constraint_input_resolve(entry->key, value, entry->folder, error) &&
              job_spec_set(spec, entry->key, value, entry->folder, error);
    if (ok) {
        job_spec_note_places(spec, entry->places);
    }
    json_decref(value);
    return ok;
}

bool job_file_read(const char *path, struct job_spec *spec, struct error *error)
{
    struct config_visitor visitor = {
        .syntax_hint = "a job file has entries such as  model = \"name\";  top_p = 0.9;  "
                       "stop = [\"a\", \"b\"];",
        .visit = set_key,
        .context = spec,
    };
    return config_file_read(path, &visitor, error);
}
