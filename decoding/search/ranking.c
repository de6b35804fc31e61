#include "decoding/search/ranking.h"

#include <math.h>

#include "base/bounds.h"

/* Of two that are equal, the earlier in the setting goes first. */
static bool goes_before(const struct options *options, struct ranked_option a,
                        struct ranked_option b)
{
    return a.key != b.key ? a.key > b.key
                          : options->sorted[a.place].index < options->sorted[b.place].index;
}

/* Puts an entry in a list of the `most` best, if it is among them. */
static void offer(const struct options *options, struct ranked_option entry,
                  struct ranked_option *list, size_t *count, size_t most)
{
    if (isinf(entry.key) || (*count == most && !goes_before(options, entry, list[most - 1]))) {
        return;
    }

    *count = size_min(*count + 1, most);
    size_t at = *count - 1;
    for (; at > 0 && goes_before(options, entry, list[at - 1]); at--) {
        list[at] = list[at - 1];
    }
    list[at] = entry;
}

static bool lacks_rows(const struct choice_option *option)
{
    return option->scored < option->tokens.count;
}

/* The place after the options that extend this one. */
static size_t end_of_extensions(const struct options *options, size_t place)
{
    size_t length = options->sorted[place].tokens.count;
    size_t end = place + 1;
    while (end < options->count && options->sorted[end].shared >= length) {
        end++;
    }
    return end;
}

static bool can_be_weighed(const struct options *options, size_t place)
{
    if (lacks_rows(&options->sorted[place])) {
        return false;
    }

    size_t end = end_of_extensions(options, place);
    for (size_t i = place + 1; i < end; i++) {
        if (lacks_rows(&options->sorted[i]) && !isinf(options->sorted[i].likelihood)) {
            return false;
        }
    }
    return true;
}

static void rank_finished(struct ranking *ranking, struct options *options, const double *noise)
{
    for (size_t place = 0; place < options->count; place++) {
        struct choice_option *option = &options->sorted[place];
        if (option->is_ranked || !can_be_weighed(options, place)) {
            continue;
        }

        option->is_ranked = true;
        struct ranked_option entry = {place, options_weight(options, place)};
        offer(options, entry, ranking->listed, &ranking->listed_count, RANKING_LISTED);
        entry.key += noise[option->index];
        offer(options, entry, &ranking->drawn, &ranking->drawn_count, 1);
    }
}

/* Whether an option that is not ranked yet may still be listed or drawn. */
static bool is_contender(const struct ranking *ranking, const struct choice_option *option,
                         const double *noise)
{
    return ranking->listed_count < RANKING_LISTED ||
           option->likelihood >= ranking->listed[RANKING_LISTED - 1].key ||
           option->likelihood + noise[option->index] >= ranking->drawn.key;
}

/* Whether an option's next row is also that of the option before it. */
static bool shares_next_row(const struct options *options, size_t place)
{
    const struct choice_option *option = &options->sorted[place];
    return place > 0 && option->shared >= option->scored && lacks_rows(option - 1);
}

static void find_wanted(struct ranking *ranking, const struct options *options, const double *noise)
{
    struct ranked_option row = {.key = -INFINITY};

    /* A contender's weight waits for all the options that extend it. */
    size_t waited_end = 0;
    double waiting_likelihood = 0;

    ranking->wanted_count = 0;
    for (size_t place = 0; place < options->count; place++) {
        const struct choice_option *option = &options->sorted[place];
        if (option->is_ranked) {
            continue;
        }
        if (!lacks_rows(option)) {
            if (place >= waited_end && is_contender(ranking, option, noise)) {
                waited_end = end_of_extensions(options, place);
                waiting_likelihood = option->likelihood;
            }
            continue;
        }

        if (!shares_next_row(options, place)) {
            offer(options, row, ranking->wanted, &ranking->wanted_count, RANKING_MOST_ROWS);
            row = (struct ranked_option){place, -INFINITY};
        }
        if (place < waited_end && !isinf(option->likelihood)) {
            row.key = waiting_likelihood;
        } else if (is_contender(ranking, option, noise)) {
            row.key = fmax(row.key, option->likelihood);
        }
    }
    offer(options, row, ranking->wanted, &ranking->wanted_count, RANKING_MOST_ROWS);
}

void ranking_update(struct ranking *ranking, struct options *options, const double *noise)
{
    rank_finished(ranking, options, noise);
    find_wanted(ranking, options, noise);
}
