#include "base/memory.h"
#include "decoding/search/search.h"

/* The first that the settings choose is used; the last takes any. */
/* clang-format off */
static const struct search *const registry[] = {
    &search_score,
    &search_choice,
    &search_diverse_beam,
    &search_constrained_beam,
    &search_beam,
    &search_contrastive,
    &search_sample,
};
/* clang-format on */

const struct search *search_for(const struct settings *settings)
{
    size_t index = 0;
    while (index + 1 < ARRAY_LENGTH(registry) && !registry[index]->is_chosen(settings)) {
        index++;
    }
    return registry[index];
}
