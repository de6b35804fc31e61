#include "tests/support/test.h"

#include <string.h>

#include "store/intake/item_order.h"
#include "store/items.h"

enum {
    ROWS = 600,
    PART_BYTES = 64,
    MOST_PARTS = 6,
};

/* Its prompt has a block of text for each letter of `parts`. */
struct sample {
    char parts[MOST_PARTS + 1];
    uint64_t max_tokens;
};

static void add(struct item_order *order, uint64_t index, const struct sample *sample)
{
    uint8_t prompt[MOST_PARTS * PART_BYTES];
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.index = index;
    row.prompt = (ProtobufCBinaryData){strlen(sample->parts) * PART_BYTES, prompt};
    for (size_t i = 0; i < row.prompt.len; i++) {
        prompt[i] = (uint8_t)sample->parts[i / PART_BYTES];
    }

    struct error error;
    struct item_layout layout = {.item_count = 1};
    test_require(item_order_add(order, &row, layout, sample->max_tokens, &error), &error);
}

/* Gives each of ROWS rows one item, and writes that item's number. */
static void number(const struct sample *samples, struct item_order_options options, uint64_t *items)
{
    struct error error;
    struct database *database = database_open_scratch(&error);
    test_require(database != NULL && database_create_tables(database, &error), &error);
    struct item_order *order = item_order_begin(database, &options, &error);
    test_require(order != NULL, &error);

    for (size_t i = 0; i < ROWS; i++) {
        add(order, i, &samples[i]);
    }
    struct progress progress = {0};
    test_require(item_order_end(order, &progress, &error), &error);
    assert_int_equal(progress.item_count, ROWS);

    struct query query = query_start(database, "SELECT row, first_item FROM spans ORDER BY row");
    for (size_t i = 0; i < ROWS; i++) {
        assert_true(query_next(&query));
        assert_int_equal(query_number(&query, 0), i);
        items[i] = query_number(&query, 1);
    }
    test_require(query_end(&query, &error), &error);
    item_order_free(order);
    database_close(database);
}

static void check_together(const struct sample *samples, const uint64_t *items, const char *parts,
                           size_t length)
{
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    size_t count = 0;
    for (size_t i = 0; i < ROWS; i++) {
        if (strncmp(samples[i].parts, parts, length) == 0) {
            first = items[i] < first ? items[i] : first;
            last = items[i] > last ? items[i] : last;
            count++;
        }
    }
    assert_int_equal(last - first + 1, count);
}

static void the_rows_of_every_prefix_are_together(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct sample samples[ROWS] = {0};
    for (size_t i = 0; i < ROWS; i++) {
        samples[i].max_tokens = test_random(&seed) % 500;
        for (size_t part = test_random(&seed) % (MOST_PARTS + 1); part-- > 0;) {
            samples[i].parts[part] = (char)('a' + test_random(&seed) % 3);
        }
    }

    uint64_t items[ROWS];
    number(samples, (struct item_order_options){.slot_count = 16}, items);
    for (size_t i = 0; i < ROWS; i++) {
        for (size_t length = 1; length <= strlen(samples[i].parts); length++) {
            check_together(samples, items, samples[i].parts, length);
        }
    }
}

static void rows_that_have_nothing_to_gain_keep_their_order(void **state)
{
    (void)state;
    struct sample samples[ROWS] = {0};
    for (size_t i = 0; i < ROWS; i++) {
        samples[i] = (struct sample){.parts = "ss", .max_tokens = 32};
        samples[i].parts[2] = (char)('z' - i / 25);
        samples[i].parts[3] = (char)('z' - i % 25);
    }

    uint64_t items[ROWS];
    number(samples, (struct item_order_options){.slot_count = 16}, items);
    for (size_t i = 0; i < ROWS; i++) {
        assert_int_equal(items[i], i);
    }
}

static void a_long_row_starts_in_time_to_end_with_the_rest(void **state)
{
    (void)state;
    struct sample samples[ROWS] = {0};
    for (size_t i = 0; i < ROWS; i++) {
        samples[i].max_tokens = 10;
    }
    samples[ROWS - 2].max_tokens = 100000;
    samples[ROWS / 2].max_tokens = 200;

    /* While a row generates 200 tokens, 8 slots finish 160 others. The first batch stays. */
    uint64_t items[ROWS];
    number(samples, (struct item_order_options){.slot_count = 8}, items);
    assert_in_range(items[ROWS / 2], ROWS / 2 - 160, ROWS / 2 - 140);
    assert_in_range(items[ROWS - 2], 8, 20);
    assert_int_equal(items[7], 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rows_of_every_prefix_are_together),
        cmocka_unit_test(rows_that_have_nothing_to_gain_keep_their_order),
        cmocka_unit_test(a_long_row_starts_in_time_to_end_with_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
