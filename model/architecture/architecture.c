#include "model/architecture/architecture.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

static const struct architecture *const architectures[] = {
    &architecture_gpt2,
};

const struct architecture *architecture_find(const json_t *config, struct error *error)
{
    const char *model_type = json_string_value(json_object_get(config, "model_type"));
    if (model_type == NULL) {
        error_set(error, ERROR_BAD_INPUT, "config.json has no \"model_type\"");
        return NULL;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        if (strcmp(model_type, architectures[i]->model_type) == 0) {
            return architectures[i];
        }
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", architectures[i]->model_type);
    }
    error_set(error, ERROR_BAD_INPUT, "the architecture \"%s\" is not supported; Sheaf runs %s",
              model_type, known.data);
    buffer_free(&known);
    return NULL;
}
