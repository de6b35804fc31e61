#include "decoding/rules/front_ends.h"

#include "base/memory.h"
#include "grammar/gbnf.h"
#include "grammar/regex.h"
#include "grammar/schema/schema.h"

struct front_end {
    size_t offset; /* of its text in the settings */
    struct grammar *(*compile)(const char *text, size_t size, struct error *error);
};

static const struct front_end registry[] = {
    {offsetof(struct settings, regex), regex_compile},
    {offsetof(struct settings, json_schema), schema_compile},
    {offsetof(struct settings, grammar), gbnf_compile},
};

struct constraint constraint_of(const struct settings *settings)
{
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        const void *field = (const char *)settings + registry[i].offset;
        const struct buffer *text = field;
        if (text->size > 0) {
            return (struct constraint){&registry[i], text};
        }
    }
    return (struct constraint){0};
}

struct grammar *constraint_compile(struct constraint constraint, struct error *error)
{
    return constraint.front_end->compile(constraint.text->data, constraint.text->size, error);
}
