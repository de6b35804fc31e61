/* Breadth first. Each beginning of the same length leads to at least one text of its own. */
#include "grammar/text_count.h"

#include <stdlib.h>

#include "base/bounds.h"

bool text_count_reaches(struct automaton *automaton, term_id language, size_t count,
                        size_t *steps_left)
{
    struct term_list beginnings = {0};
    term_list_push(&beginnings, language);

    size_t next = 0;
    size_t known = 1; /* the whole texts found, and the beginnings from `next` on */
    for (; next < beginnings.count && known<count && * steps_left> 0; next++) {
        term_id state = beginnings.ids[next];
        known -= !automaton->terms->all[state].nullable;
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            term_id counted = automaton_split_step(automaton, state, (uint8_t)byte).counted;
            if (counted != TERM_NOTHING) {
                term_list_push(&beginnings, counted);
                known++;
            }
        }
        *steps_left -= size_min(*steps_left, UINT8_MAX + 1);
    }

    free(beginnings.ids);
    return known >= count;
}
