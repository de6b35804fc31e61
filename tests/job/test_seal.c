/* Sealing, and all that is read from a header: plans, resuming and a worker's models. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/models/models.h"
#include "job/plan.h"
#include "job/resume_check.h"
#include "job/seal.h"
#include "tests/job/scratch.h"
#include "tests/support/test.h"

#define TINY_MODEL "fixtures/models/tiny-gpt2"

static Sheaf__JobHeader *try_seal(const char *model, const char *json, struct error *error)
{
    struct job_spec *spec = scratch_spec(json);
    scratch_set_text(spec, "model", model);
    Sheaf__JobHeader *header = job_seal(spec, NULL, error);
    job_spec_free(spec);
    return header;
}

static Sheaf__JobHeader *seal(const char *model, const char *json)
{
    struct error error;
    Sheaf__JobHeader *header = try_seal(model, json, &error);
    test_require(header != NULL, &error);
    return header;
}

static void free_header(Sheaf__JobHeader *header)
{
    sheaf__job_header__free_unpacked(header, NULL);
}

static void copy_file(void **state, const char *folder, const char *name)
{
    struct error error;
    struct buffer bytes = {0};
    char *path = memory_format("%s/%s", folder, name);
    test_require(file_read(path, 1 << 20, &bytes, &error), &error);
    free(scratch_write(state, name, bytes.data, bytes.size));
    free(path);
    buffer_free(&bytes);
}

/* Makes the test's folder a copy of the tiny model. */
static void copy_model(void **state)
{
    copy_file(state, TINY_MODEL, "config.json");
    copy_file(state, TINY_MODEL, "generation_config.json");
    copy_file(state, TINY_MODEL, "model.safetensors");
    copy_file(state, TINY_MODEL, "tokenizer.json");
}

static void a_header_describes_the_job(void **state)
{
    (void)state;
    Sheaf__JobHeader *header = seal(TINY_MODEL, "{\"limit\": 3, \"top_p\": 0.9, \"top_k\": 5}");
    Sheaf__JobHeader *again = seal("./" TINY_MODEL "/", "{}");

    assert_string_equal(header->job_json,
                        "{\"limit\":3,\"model\":\"" TINY_MODEL "\",\"top_p\":0.9,\"top_k\":5}");
    assert_string_not_equal(header->seal->job_id, again->seal->job_id);
    assert_string_equal(header->seal->models[0]->name, again->seal->models[0]->name);
    assert_string_equal(header->seal->numerics->backend, "native");

    const Sheaf__Point *point = header->points[0];
    assert_string_equal(point->name, "default");
    test_require_contains(point->resolved_settings_json, "\"max_tokens\":128");
    assert_int_equal(point->n_rules, 2);
    assert_string_equal(point->rules[0], "top_k");
    assert_string_equal(point->rules[1], "top_p");
    free_header(header);
    free_header(again);
}

static void expect_unsealable(const char *model, const char *json, const char *message)
{
    struct error error;
    assert_null(try_seal(model, json, &error));
    test_require_contains(error.message, message);
}

static void an_unusable_job_is_not_sealed(void **state)
{
    expect_unsealable("./missing", "{}", "missing");
    expect_unsealable(TINY_MODEL, "{\"stop_token_ids\": [99999]}", "stop_token_ids");
    expect_unsealable(TINY_MODEL, "{\"truncate_prompt\": \"left\", \"max_tokens\": 9999}",
                      "leaves none for a prompt");

    copy_model(state);
    copy_file(state, TINY_MODEL "-small", "model.safetensors");
    expect_unsealable(*state, "{}", "expected");

    copy_model(state);
    free(scratch_write(state, "tokenizer.json", "{", 1));
    expect_unsealable(*state, "{}", "tokenizer.json");
}

static void a_row_overrides_its_point(void **state)
{
    (void)state;
    struct error error;
    Sheaf__JobHeader *header = seal(TINY_MODEL, "{\"n\": 3, \"top_k\": 5, \"temperature\": 1}");
    struct job_plan *plan = job_plan_create(header, &error);
    free_header(header);
    test_require(plan != NULL, &error);

    static const struct {
        char *overrides;
        uint32_t item_count;
        const char *result_settings;
        int64_t top_k; /* 0 when the row is bad */
    } cases[] = {
        {NULL, 3, "{\"top_k\":5}", 5},
        {"{\"n\":2,\"top_k\":7,\"seed\":4}", 2, "{\"seed\":4,\"top_k\":7}", 7},
        {"{\"top_p\":2,\"n\":6}", 6, "{\"top_k\":5}", 0},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Sheaf__Row row = SHEAF__ROW__INIT;
        row.line = 9;
        row.settings_json = cases[i].overrides;
        assert_int_equal(job_plan_work(plan, 0, &row).item_count, cases[i].item_count);

        char *described = job_plan_result_settings(plan, 0, &row);
        assert_string_equal(described, cases[i].result_settings);
        free(described);

        struct settings settings;
        if (job_plan_settings(plan, 0, &row, &settings, &error)) {
            assert_int_equal(settings.top_k, cases[i].top_k);
            settings_free(&settings);
        } else {
            assert_int_equal(cases[i].top_k, 0);
            test_require_contains(error.message, "line 9: settings: top_p");
        }
    }
    job_plan_free(plan);
}

static void a_job_may_grow_or_move(void **state)
{
    struct error error;
    struct resume_check check;
    Sheaf__JobHeader *stored = seal(TINY_MODEL, "{\"n\": 2, \"limit\": 5, \"prompts\": \"a.txt\"}");
    stored->seal->row_count = 5;

    copy_model(state);
    Sheaf__JobHeader *moved = seal(*state, "{\"top_p\": 1, \"n\": 2, \"prompts\": \"b.txt\"}");
    test_require(resume_check_accept(stored, moved, &check, &error), &error);
    assert_false(check.new_names);
    assert_string_equal(moved->seal->job_id, stored->seal->job_id);

    Sheaf__JobHeader *grown = seal(TINY_MODEL, "{\"n\": 3, \"limit\": 6}");
    test_require(resume_check_accept(stored, grown, &check, &error), &error);
    assert_true(check.may_change_rows);

    free_header(grown);
    free_header(moved);
    free_header(stored);
}

static void expect_change(const Sheaf__JobHeader *stored, const char *model, const char *json,
                          const char *message)
{
    struct error error;
    struct resume_check check;
    Sheaf__JobHeader *fresh = seal(model, json);
    assert_false(resume_check_accept(stored, fresh, &check, &error));
    test_require_contains(error.message, message);
    free_header(fresh);
}

static void any_other_change_is_named(void **state)
{
    (void)state;
    Sheaf__JobHeader *stored = seal(TINY_MODEL, "{\"n\": 2}");
    stored->seal->row_count = 5;

    expect_change(stored, TINY_MODEL, "{}", "n was 2 and is now 1");
    expect_change(stored, TINY_MODEL, "{\"n\": 3, \"seed\": 1, \"top_p\": 0.9}",
                  "began: seed was 0 and is now 1; top_p was 1.0 and is now 0.9.");
    expect_change(stored, TINY_MODEL, "{\"n\": 2, \"limit\": 4}", "limit is now 4");
    expect_change(stored, TINY_MODEL, "{\"n\": 2, \"backend\": \"openblas\"}", "backend was");
    expect_change(stored, TINY_MODEL "-small", "{\"n\": 2}", "the model was");
    stored->seal->numerics->version++;
    expect_change(stored, TINY_MODEL, "{\"n\": 2}", "numerics version");
    free_header(stored);
}

static void a_worker_must_match_the_seal(void **state)
{
    struct error error;
    copy_model(state);
    Sheaf__JobHeader *header = seal(*state, "{}");
    struct job_models *models = job_models_open(header, NULL, &error);
    test_require(models != NULL, &error);
    assert(models);
    assert_int_equal(models->vocabulary->eos_ids.count, 1);
    assert_int_equal(models->vocabulary->eos_ids.ids[0], 502);
    job_models_close(models);

    header->seal->numerics->version++;
    assert_null(job_models_open(header, NULL, &error));
    test_require_contains(error.message, "numerics version");
    header->seal->numerics->version--;

    static const char other_eos[] = "{\"eos_token_id\": 7}";
    free(scratch_write(state, "generation_config.json", other_eos, strlen(other_eos)));
    assert_null(job_models_open(header, NULL, &error));
    test_require_contains(error.message, "differ from those that the job began with");
    expect_change(header, *state, "{}", "have changed");
    free_header(header);

    Sheaf__JobHeader empty = SHEAF__JOB_HEADER__INIT;
    assert_null(job_models_open(&empty, NULL, &error));
    assert_null(job_plan_create(&empty, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_describes_the_job),
        cmocka_unit_test(an_unusable_job_is_not_sealed),
        cmocka_unit_test(a_row_overrides_its_point),
        cmocka_unit_test(a_job_may_grow_or_move),
        cmocka_unit_test(any_other_change_is_named),
        cmocka_unit_test(a_worker_must_match_the_seal),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
