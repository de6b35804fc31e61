#include "job/file.h"

#include "job/config_file.h"

static bool set_key(void *spec, const struct config_entry *entry, struct error *error)
{
    if (!job_spec_set(spec, entry->key, entry->value, entry->folder, error)) {
        return false;
    }
    job_spec_note_places(spec, entry->places);
    return true;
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
