#include "job/row_check.h"
#include "tests/support/test.h"

enum {
    INDEX = 7
};

static Sheaf__Row good_row(void)
{
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.has_index = row.has_prompt = true;
    row.index = INDEX;
    row.id = (char *)"first";
    row.prompt = (ProtobufCBinaryData){3, (uint8_t *)"a\0b"};
    return row;
}

static bool passes(Sheaf__Row row)
{
    struct error error;
    return row_check(&row, INDEX, &error);
}

static void accepts_what_a_reader_gives(void **state)
{
    (void)state;
    Sheaf__Row row = good_row();
    row.settings_json = (char *)"{\"top_p\":2}";
    row.meta_json = (char *)"{\"huge\":1e999,\"long\":123456789012345678901234567890}";
    assert_true(passes(row));

    Sheaf__Error cause = SHEAF__ERROR__INIT;
    cause.code = cause.message = (char *)"bad_row";
    row.has_prompt = false;
    row.error = &cause;
    assert_true(passes(row));

    cause.message = NULL;
    assert_false(passes(row));
}

static void refuses_a_wrong_place_or_id(void **state)
{
    (void)state;
    Sheaf__Row row = good_row();
    row.index++;
    assert_false(passes(row));

    const char *const ids[] = {NULL, "", "\xff"};
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++) {
        row = good_row();
        row.id = (char *)ids[i];
        assert_false(passes(row));
    }
}

static void refuses_malformed_input(void **state)
{
    (void)state;
    Sheaf__Row row = good_row();
    row.prompt = (ProtobufCBinaryData){2, (uint8_t *)"\xe6\xad"};
    assert_false(passes(row));

    int32_t token = 1;
    row = good_row();
    row.prompt_token_ids = &token;
    row.n_prompt_token_ids = 1;
    assert_false(passes(row));
    row.has_prompt = false;
    assert_true(passes(row));
    token = -1;
    assert_false(passes(row));
}

static void refuses_json_that_would_break_an_export(void **state)
{
    (void)state;
    const char *const texts[] = {"", "[]", "{", "{},\"text\":1", "{\"a\":01}", "{\"a\":\"\xff\"}"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        Sheaf__Row row = good_row();
        row.meta_json = (char *)texts[i];
        assert_false(passes(row));

        row = good_row();
        row.settings_json = (char *)texts[i];
        assert_false(passes(row));
    }

    Sheaf__Row row = good_row();
    row.meta_json = (char *)"{\n}";
    assert_false(passes(row));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepts_what_a_reader_gives),
        cmocka_unit_test(refuses_a_wrong_place_or_id),
        cmocka_unit_test(refuses_malformed_input),
        cmocka_unit_test(refuses_json_that_would_break_an_export),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
