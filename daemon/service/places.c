#include "daemon/service/places.h"

#include <string.h>

static bool is_same_share(const struct queue_entry *a, const struct queue_entry *b)
{
    return a->shared_priority == b->shared_priority && strcmp(a->owner, b->owner) == 0;
}

/* The servable jobs of the entry's owner and shared priority, without those of a lower priority. */
static size_t count_own_ahead(const struct open_job *jobs, size_t count,
                              const struct queue_entry *entry)
{
    size_t own = 0;
    for (size_t i = 0; i < count; i++) {
        own += !jobs[i].is_unservable && is_same_share(jobs[i].entry, entry) &&
               jobs[i].entry->priority >= entry->priority;
    }
    return own;
}

void places_append(struct open_job *jobs, size_t count, const struct queue_entry *entry,
                   bool is_unservable)
{
    size_t siblings = 0;
    for (size_t i = 0; i < count; i++) {
        siblings += !jobs[i].is_unservable && is_same_share(jobs[i].entry, entry);
    }
    jobs[count] = (struct open_job){entry, is_unservable, siblings};
}

size_t places_count_ahead(const struct open_job *jobs, size_t count,
                          const struct queue_entry *entry)
{
    size_t own = count_own_ahead(jobs, count, entry);

    /* An owner's third job comes after the first three of every other owner, and so on. */
    size_t others = 0;
    for (size_t i = 0; i < count; i++) {
        const struct queue_entry *rival = jobs[i].entry;
        if (jobs[i].is_unservable || is_same_share(rival, entry)) {
            continue;
        }
        others += rival->shared_priority == entry->shared_priority
                      ? jobs[i].earlier_siblings <= own
                      : rival->shared_priority > entry->shared_priority;
    }
    return own + others;
}

size_t places_find_weakest(const struct open_job *jobs, size_t count)
{
    size_t weakest = 0;
    size_t most_ahead = 0;

    for (size_t i = 0; i < count; i++) {
        if (jobs[i].is_unservable) {
            return i;
        }

        size_t ahead = places_count_ahead(jobs, count, jobs[i].entry);
        if (ahead >= most_ahead) {
            most_ahead = ahead;
            weakest = i;
        }
    }
    return weakest;
}
