/* A report of a made-up job, against what scripts/fixtures/task_references.py made of it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "results/report/report.h"
#include "results/report/student.h"
#include "results/report/task/extractor.h"
#include "results/report/task/match.h"
#include "results/report/task/selector.h"
#include "tests/store/stored_job.h"

enum {
    POINTS = 3,
    SAMPLES = 4,
    MOST_ROWS = 32,
    MOST_TOKENS = 8,
};

static const char *const point_names[POINTS] = {"first", "second", "third"};

static const char *string_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const json_t *sample_at(const json_t *rows, size_t row, size_t point, size_t sample)
{
    const json_t *points = json_object_get(json_array_get(rows, row), "samples");
    return json_array_get(json_array_get(points, point), sample);
}

static void store_item(struct store *store, uint64_t item, const json_t *rows)
{
    struct error error;
    Sheaf__Shard *shard = store_read_shard(store, (struct range){item, item + 1}, SIZE_MAX, &error);
    if (shard == NULL) {
        fail_msg("%s", error.message);
        return;
    }

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.index = shard->rows[0]->index;
    result.point_id = shard->items[0]->point_id;
    result.sample = shard->items[0]->first_sample;
    const json_t *sample = sample_at(rows, result.index, result.point_id, result.sample);

    int32_t ids[MOST_TOKENS];
    result.token_ids = ids;
    result.n_token_ids = json_array_size(json_object_get(sample, "ids"));
    for (size_t i = 0; i < result.n_token_ids; i++) {
        ids[i] = (int32_t)json_integer_value(json_array_get(json_object_get(sample, "ids"), i));
    }

    const char *text = string_in(sample, "text");
    result.has_text = result.has_finish_reason = true;
    result.has_completion_tokens = result.has_logprob = true;
    result.text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    result.completion_tokens = (uint32_t)result.n_token_ids;
    result.logprob = json_number_value(json_object_get(sample, "logprob"));

    const char *finish = string_in(sample, "finish");
    result.finish_reason = strcmp(finish, "stop") == 0
                               ? SHEAF__RESULT__FINISH_REASON__FINISH_STOP
                               : SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH;
    Sheaf__Error failure = SHEAF__ERROR__INIT;
    failure.code = "incomplete";
    failure.message = "cut";
    if (strcmp(finish, "error") == 0) {
        result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_ERROR;
        result.error = &failure;
    }

    assert_int_equal(store_add(store, item, &(Sheaf__Result *){&result}, 1, &error), STORE_ADDED);
    sheaf__shard__free_unpacked(shard, NULL);
}

static void store_job(const char *folder, const json_t *rows)
{
    struct test_row given[MOST_ROWS];
    size_t count = json_array_size(rows);
    for (size_t i = 0; i < count; i++) {
        char *reference = json_to_text(json_object_get(json_array_get(rows, i), "reference"));
        given[i] = (struct test_row){.prompt = "?",
                                     .meta_json = memory_format("{\"reference\":%s}", reference)};
        free(reference);
    }

    const struct test_job job = {
        .points = {"{\"n\":4}", "{\"n\":4,\"top_k\":2}", "{\"n\":4,\"top_k\":3}"},
        .more_rows = given,
        .more_row_count = count,
    };
    struct store *store = stored_job_open(folder, &job);
    for (uint64_t item = 0; item < store_item_count(store); item++) {
        store_item(store, item, rows);
    }

    struct error error;
    test_require(store_commit(store, &error), &error);
    store_close(store);
    for (size_t i = 0; i < count; i++) {
        free((char *)given[i].meta_json);
    }
}

/* Backwards, since their order must not matter. */
static void write_scores(const char *folder, const json_t *rows)
{
    struct buffer table = {0};
    buffer_append_string(&table, "id,point,sample,score\n");
    for (size_t i = json_array_size(rows) * POINTS * SAMPLES; i-- > 0;) {
        size_t row = i / SAMPLES / POINTS;
        size_t point = i / SAMPLES % POINTS;
        const json_t *score = json_object_get(sample_at(rows, row, point, i % SAMPLES), "score");
        buffer_append_format(&table, "%zu,%s,%zu,%g\n", row, point_names[point], i % SAMPLES,
                             json_number_value(score));
    }
    stored_job_write_file(folder, "scores.csv", table.data);
    buffer_free(&table);
}

static struct report_options read_options(const json_t *given)
{
    static const char *const rules[] = {"exact", "normalised", "contains"};
    const char *match = string_in(given, "match");
    const char *select = string_in(given, "select");

    struct report_options options = {
        .has_match = match != NULL,
        .accepts_cut = json_is_true(json_object_get(given, "accept_cut")),
        .pass_k = (size_t)json_integer_value(json_object_get(given, "pass_at")),
    };
    for (size_t i = 0; match != NULL && i < ARRAY_LENGTH(rules); i++) {
        options.match = strcmp(match, rules[i]) == 0 ? (enum match_rule)i : options.match;
    }
    for (size_t i = 0; select != NULL && selector_at(i) != NULL; i++) {
        options.selector =
            strcmp(select, selector_at(i)->name) == 0 ? selector_at(i) : options.selector;
    }
    return options;
}

/* An object may have more members than are expected. */
static void require_within(const json_t *expected, const json_t *found, const char *path)
{
    if (json_is_object(expected)) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach ((json_t *)expected, key, value) {
            char *inner = memory_format("%s.%s", path, key);
            require_within(value, json_object_get(found, key), inner);
            free(inner);
        }
    } else if (json_is_array(expected)) {
        assert_int_equal(json_array_size(expected), json_array_size(found));
        for (size_t i = 0; i < json_array_size(expected); i++) {
            require_within(json_array_get(expected, i), json_array_get(found, i), path);
        }
    } else if (json_is_number(expected)) {
        double distance = fabs(json_number_value(expected) - json_number_value(found));
        if (!json_is_number(found) || distance > 1e-6) {
            fail_msg("%s: %.9g, not %.9g", path, json_number_value(found),
                     json_number_value(expected));
        }
    } else if (!json_equal(expected, found)) {
        fail_msg("%s differs", path);
    }
}

static void every_measure_agrees_with_its_reference(void **state)
{
    struct error error;
    json_t *fixture = json_read_file("fixtures/task.json", 1 << 20, 0, &error);
    test_require(fixture != NULL, &error);

    const char *folder = *state;
    store_job(folder, json_object_get(fixture, "rows"));
    write_scores(folder, json_object_get(fixture, "rows"));
    char *scores = memory_format("%s/scores.csv", folder);

    const json_t *cases = json_object_get(fixture, "cases");
    assert_true(json_array_size(cases) > 0);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *given = json_object_get(json_array_get(cases, i), "options");
        struct report_options options = read_options(given);
        options.extract = string_in(fixture, "extract");
        options.score_paths = json_object_get(given, "scores") ? (const char **)&scores : NULL;

        struct report *report = report_create(&folder, 1, &options, &error);
        test_require(report != NULL, &error);
        struct buffer text = {0};
        report_append_json(report, &text);
        json_t *found = json_parse(text.data, text.size, 0, &error);

        char *name = json_to_text(given);
        require_within(json_object_get(json_array_get(cases, i), "report"), found, name);
        free(name);
        json_decref(found);
        buffer_free(&text);
        report_free(report);
    }
    free(scores);
    json_decref(fixture);
}

static struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static void rules_tell_right_from_wrong(void **state)
{
    (void)state;
    static const struct {
        const char *answer;
        const char *reference;
        enum match_rule rule;
        bool is_right;
    } cases[] = {
        {"pages 3-5", "5", MATCH_NUMBER, true},
        {"It is \u22125.", "-5", MATCH_NUMBER, true},
        {"a loss of -$5", "5", MATCH_NUMBER, false},
        {"so...5", "5", MATCH_NUMBER, true},
        {"about .5", "1/2", MATCH_NUMBER, true},
        {"1/2", "2", MATCH_NUMBER, false},
        {"1,2,3", "3", MATCH_NUMBER, true},
        {"2,5", "5", MATCH_NUMBER, false},
        {"2,5", "2.5", MATCH_NUMBER, true},
        {"0,250", "1/4", MATCH_NUMBER, true},
        {"1,234,567", "6 x 7 #### 1234567", MATCH_NUMBER, true},
        {"2e3", "2000.0", MATCH_NUMBER, true},
        {"-0", "0", MATCH_NUMBER, true},
        {"123456789012345678901234567890", "123456789012345678901234567891", MATCH_NUMBER, false},
        {"none", "0", MATCH_NUMBER, false},
        {"(a)", "A", MATCH_NORMALISED, true},
        {"the", "A", MATCH_NORMALISED, false},
        {"", "A", MATCH_NORMALISED, false},
        {"-", "+", MATCH_NORMALISED, false},
        {"I know", "no", MATCH_CONTAINS, false},
        {"I choose A.", "A", MATCH_CONTAINS, true},
        {"答案是北京。", "北京", MATCH_CONTAINS, true},
    };

    struct buffer given = {0};
    struct buffer expected = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct text answer = text_of(cases[i].answer);
        match_make_key(cases[i].rule, answer, &given);
        match_make_key(cases[i].rule, text_of(cases[i].reference), &expected);
        if (match_agrees(cases[i].rule, answer, &given, &expected) != cases[i].is_right) {
            fail_msg("%s against %s", cases[i].answer, cases[i].reference);
        }
    }
    buffer_free(&given);
    buffer_free(&expected);
}

static void answers_are_extracted(void **state)
{
    (void)state;
    /* A field, a pattern, a text and its answer. */
    static const char *const cases[][4] = {
        {NULL, "\\d*", "é 12 and 34 é", "34"},
        {NULL, "(?s)^.*?(\\d+)", "12 and 34", "12"},
        {NULL, "is (\\w+)|= (\\w+)", "x = é", "é"},
        {"a.b[1]", NULL, " {\"a\": {\"b\": [1, \"tw\\u00f6\"]}}", "twö"},
        {"ok", NULL, "{\"ok\": true}", "true"},
        {"ok", NULL, "{\"ok\": null}", ""},
        {"ok", NULL, "{\"ok\": \"cut", ""},
        {"why", "\\d+", "{\"why\": \"so 5\", \"n\": 6}", "5"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        struct text answer = {"", 0};
        struct extractor *extractor = extractor_create(cases[i][0], cases[i][1], &error);
        test_require(extractor && extractor_take(extractor, text_of(cases[i][2]), &answer, &error),
                     &error);

        char *found = memory_copy(answer.bytes, answer.size);
        assert_string_equal(found, cases[i][3]);
        free(found);
        extractor_free(extractor);
    }
}

/* One degree of freedom gives Cauchy's distribution, and very many the normal one. */
static void p_values_hold_at_both_extremes(void **state)
{
    (void)state;
    for (int step = 0; step < 60; step++) {
        double t = step / 10.0;
        assert_true(fabs(student_p_value(t, 1) - (1 - 2 * atan(t) / M_PI)) < 1e-12);
        assert_true(fabs(student_p_value(t, 10000000) / erfc(t / sqrt(2)) - 1) < 1e-4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(every_measure_agrees_with_its_reference),
        cmocka_unit_test(rules_tell_right_from_wrong),
        cmocka_unit_test(answers_are_extracted),
        cmocka_unit_test(p_values_hold_at_both_extremes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
