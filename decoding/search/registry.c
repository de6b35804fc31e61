#include "decoding/search/registry.h"

#include "base/memory.h"

extern const struct search search_score;
extern const struct search search_choice;
extern const struct search search_sample;
extern const struct search search_beam;
extern const struct search search_diverse_beam;
extern const struct search search_constrained_beam;
extern const struct search search_contrastive;
extern const struct search search_power;

/* The first that the settings choose is used; the last needs no `is_chosen`. */
/* clang-format off */
static const struct search *const registry[] = {
    &search_score,
    &search_choice,
    &search_diverse_beam,
    &search_constrained_beam,
    &search_beam,
    &search_contrastive,
    &search_power,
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
