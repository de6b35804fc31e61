#include "daemon/service/places.h"

#include "tests/support/test.h"

static const struct queue_entry ada = {.owner = "ada"};
static const struct queue_entry bob = {.owner = "bob"};

/* Opens such jobs for as long as they have a place, and returns how many are open then. */
static size_t fill(struct open_job *jobs, size_t count, const struct queue_entry *entry)
{
    for (; count < PLACES_OPEN && places_count_ahead(jobs, count, entry) < PLACES_SERVED; count++) {
        places_append(jobs, count, entry, false);
    }
    return count;
}

static void an_owner_who_has_every_place_keeps_no_other_from_half_of_them(void **state)
{
    (void)state;
    struct open_job jobs[PLACES_OPEN] = {0};
    assert_int_equal(fill(jobs, 0, &ada), 32);
    assert_int_equal(places_count_ahead(jobs, 32, &bob), 1);
    assert_int_equal(fill(jobs, 32, &bob), 32 + 16);

    /* Her own priorities give her more open jobs, which are then the first to be set aside. */
    struct queue_entry urgent = {.owner = "ada", .priority = 5};
    assert_int_equal(fill(jobs, 48, &urgent), 64);
    assert_int_equal(places_count_ahead(jobs, 64, &(struct queue_entry){.owner = "cy"}), 2);
    assert_int_equal(places_find_weakest(jobs, 64), 31);
}

static void outranked_and_unservable_jobs_keep_none_waiting(void **state)
{
    (void)state;
    struct open_job jobs[PLACES_OPEN] = {0};
    struct queue_entry granted = {.owner = "bob", .priority = 1, .shared_priority = 1};
    places_append(jobs, 0, &ada, false);
    places_append(jobs, 1, &granted, true);

    assert_int_equal(fill(jobs, 2, &granted), 2 + 32);
    assert_int_equal(fill(jobs, 34, &(struct queue_entry){.owner = "cy", .priority = 9}), 34);
    assert_int_equal(places_find_weakest(jobs, 34), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_owner_who_has_every_place_keeps_no_other_from_half_of_them),
        cmocka_unit_test(outranked_and_unservable_jobs_keep_none_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
