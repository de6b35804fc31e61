#include "job/prompts/formats/registry.h"

#include <string.h>
#include <strings.h>

#include "base/memory.h"

extern const struct prompt_format prompt_format_jsonl;
extern const struct prompt_format prompt_format_csv;
extern const struct prompt_format prompt_format_tsv;
extern const struct prompt_format prompt_format_raw_tsv;
extern const struct prompt_format prompt_format_text;
extern const struct prompt_format prompt_format_detected;

static const struct prompt_format *const formats[] = {
    &prompt_format_jsonl,   &prompt_format_csv,  &prompt_format_tsv,
    &prompt_format_raw_tsv, &prompt_format_text,
};

const char *prompt_format_name_at(size_t index)
{
    return index < ARRAY_LENGTH(formats) ? formats[index]->name : NULL;
}

const struct prompt_format *prompt_format_choose(const struct job_spec *spec, struct error *error)
{
    const char *slash = strrchr(spec->prompts, '/');
    const char *extension = strrchr(slash ? slash : spec->prompts, '.');
    const char *named = spec->prompts_format;
    if (!named && !extension) {
        return &prompt_format_detected;
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (!named && formats[i]->has_no_extension) {
            continue;
        }
        if (strcasecmp(named ? named : extension + 1, formats[i]->name) == 0) {
            buffer_free(&known);
            return formats[i];
        }
        buffer_append_string(&known, i == 0 ? "" : i + 1 < ARRAY_LENGTH(formats) ? ", " : " or ");
        buffer_append_format(&known, "%s%s", named ? "" : ".", formats[i]->name);
    }

    if (named) {
        error_set(error, ERROR_BAD_INPUT, "prompts_format must be %s, not \"%s\"", known.data,
                  named);
    } else {
        error_set(error, ERROR_BAD_INPUT,
                  "%s: a prompt file's name must end in %s; for one of those under another name, "
                  "give --prompts-format",
                  spec->prompts, known.data);
    }
    buffer_free(&known);
    return NULL;
}
