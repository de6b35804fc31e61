#include "grammar/schema/fit.h"

#include "grammar/schema/multiples.h"
#include "grammar/schema/numbers.h"
#include "grammar/schema/strings.h"
#include "grammar/schema/values.h"

bool schema_value_fits(struct schema_translation *translation, const struct schema_set *set,
                       json_t *value)
{
    if (schema_value_is_ruled_out(translation, set, value)) {
        return false;
    }

    if (json_is_string(value)) {
        return schema_string_fits(translation, set, value);
    }
    if (json_is_array(value)) {
        struct schema_counts counts = schema_set_counts(translation, set, "minItems", "maxItems");
        return counts.least <= json_array_size(value) && json_array_size(value) <= counts.most;
    }
    return !json_is_number(value) || (schema_number_fits(set, schema_number_value(value)) &&
                                      schema_multiple_fits(set, value));
}
