#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/rules/registry.h"
#include "decoding/rules/rule_list.h"
#include "decoding/settings/settings.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

/* Takes over the value. */
static void require_json(json_t *value, const char *expected)
{
    char *text = json_dumps(value, JSON_COMPACT);
    assert_string_equal(text, expected);
    free(text);
    json_decref(value);
}

static void test_defaults(void **state)
{
    (void)state;
    struct settings settings;
    const char *names[SETTINGS_MAX_RULES];
    settings_init(&settings);

    assert_int_equal(settings.max_tokens, 128);
    assert_int_equal(settings.n, 1);
    assert_int_equal(settings.seed, 0);
    assert_int_equal(settings.logprobs, SETTINGS_NO_LOGPROBS);
    assert_int_equal(settings.truncate_prompt, TRUNCATE_ERROR);
    assert_int_equal(settings_rule_names(&settings, names), 0);
    assert_int_equal(settings_samples_per_item(&settings), 1);
    assert_false(settings_are_deterministic(&settings));
    require_json(settings_changed_json(&settings), "{}");
    settings_free(&settings);
}

static void test_equal_settings_are_written_alike(void **state)
{
    (void)state;
    struct settings settings;
    struct settings copy;
    fake_settings(&settings, "{'logprobs': 0, 'top_p': 1, 'temperature': -0.0, 'stop': 'a', "
                             "'max_tokens': 64.0, 'n': null}");
    settings_copy(&copy, &settings);
    settings_free(&settings);

    const char *changed = "{\"max_tokens\":64,\"stop\":[\"a\"],\"temperature\":0.0,\"logprobs\":0}";
    require_json(settings_changed_json(&copy), changed);
    assert_true(settings_are_deterministic(&copy));

    struct error error;
    json_t *resolved = settings_resolved_json(&copy);
    assert_int_equal(json_object_size(resolved), setting_count());
    settings_init(&settings);
    test_require(settings_apply(&settings, resolved, &error), &error);
    require_json(settings_changed_json(&settings), changed);

    json_decref(resolved);
    settings_free(&settings);
    settings_free(&copy);
}

static void test_rules_are_listed_in_order(void **state)
{
    (void)state;
    struct settings settings;
    const char *names[SETTINGS_MAX_RULES];
    fake_settings(&settings, "{'top_p': 0.9, 'top_k': 40, 'temperature': 0}");

    assert_int_equal(settings_rule_names(&settings, names), 3);
    assert_string_equal(names[0], "temperature");
    assert_string_equal(names[1], "top_k");
    assert_string_equal(names[2], "top_p");
    settings_free(&settings);
}

/* Takes over the value. */
static void require_refusal(const char *name, json_t *value, const char *message)
{
    struct settings settings;
    struct error error;
    fake_settings(&settings, "{'stop': 'kept'}");

    assert_false(settings_set(&settings, name, value, &error));
    assert_int_equal(error.code, ERROR_BAD_SETTING);
    test_require_contains(error.message, message);
    require_json(settings_changed_json(&settings), "{\"stop\":[\"kept\"]}");

    json_decref(value);
    settings_free(&settings);
}

static void test_bad_values(void **state)
{
    (void)state;
    require_refusal("temprature", json_integer(1),
                    "unknown setting \"temprature\"; did you mean \"temperature\"?");
    require_refusal("temperature", json_real(-0.1),
                    "temperature must be a number from 0 to 1000, not -0.1");
    require_refusal("top_p", json_integer(0), "above 0 and at most 1, not 0");
    require_refusal("top_p", json_string("0.9"), "not \"0.9\"");
    require_refusal("top_k", json_real(1.5), "top_k must be a whole number");
    require_refusal("n", json_integer(0), "from 1 to 1000000000");
    require_refusal("seed", json_real(1e300), "from 0 to 9223372036854775807");
    require_refusal("logprobs", json_true(), "from 0 to 100, not true");
    require_refusal("ignore_eos", json_integer(1), "true or false");
    require_refusal("truncate_prompt", json_string("both"), "\"error\", \"left\" or \"right\"");
    require_refusal("stop", json_pack("[ss]", "a", ""), "not empty");
    require_refusal("stop", json_pack("[s[]]", "a"), "not []");
    require_refusal("stop_token_ids", json_pack("[ii]", 1, -1), "token ids, not -1");
}

static void test_limits(void **state)
{
    (void)state;
    char text[1026] = {0};
    memset(text, 'x', sizeof text - 1);
    require_refusal("stop", json_string(text), "1025 bytes, and the limit is 1024");
    require_refusal("top_p", json_string(text), "xxx...");

    json_t *many = json_array();
    for (int i = 0; i < 65; i++) {
        json_array_append_new(many, json_string("x"));
    }
    require_refusal("stop", many, "65 elements, and the limit is 64");
}

static void test_flags(void **state)
{
    (void)state;
    const char *const good[][2] = {
        {"stop", "\\n\\\\n\\d"},
        {"stop", "12"},
        {"stop_token_ids", "7"},
        {"stop_token_ids", "9"},
        {"top_p", "0.1"},
        {"top_p", ".5"},
        {"ignore_eos", NULL},
        {"truncate_prompt", "left"},
        {"seed", "9223372036854775807"},
    };
    const char *const bad[][2] = {
        {"top_p", ""},
        {"top_p", "nan"},
        {"top_p", "0,9"},
        {"temperature", "1e999"},
        {"n", "2x"},
        {"stop", "\xFF"},
        {"stop", ""},
        {"ignore_eos", "maybe"},
        {"seed", "9223372036854775808"},
    };

    struct error error;
    json_t *object = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
        test_require(setting_parse_flag(setting_find(good[i][0]), good[i][1], object, &error),
                     &error);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        assert_false(setting_parse_flag(setting_find(bad[i][0]), bad[i][1], object, &error));
        test_require_contains(error.message, bad[i][0]);
    }

    require_json(object, "{\"stop\":[\"\\n\\\\n\\\\d\",\"12\"],\"stop_token_ids\":[7,9],"
                         "\"top_p\":0.5,\"ignore_eos\":true,\"truncate_prompt\":\"left\","
                         "\"seed\":9223372036854775807}");
}

/* Takes over the value. */
static void require_written(const char *name, json_t *value, const char *expected)
{
    struct error error;
    struct settings settings;
    struct settings copy;
    settings_init(&settings);
    test_require(settings_set(&settings, name, value, &error), &error);
    settings_copy(&copy, &settings);

    require_json(settings_changed_json(&copy), expected);
    settings_free(&copy);
    settings_free(&settings);
    json_decref(value);
}

static void test_spellings_of_structured_values(void **state)
{
    (void)state;
    const char *biases = "{\"logit_bias\":{\"9\":2.0,\"10\":-0.5}}";
    require_written("logit_bias", json_pack("{sfsi}", "10", -0.5, "9", 2), biases);
    require_written("logit_bias", json_pack("[[if][ii]]", 10, -0.5, 9, 2), biases);
    require_written("logit_bias", json_array(), "{}");
    require_written("force_words", json_pack("[[s][ss]]", "a", "b", "c"),
                    "{\"force_words\":[\"a\",[\"b\",\"c\"]]}");
    require_written("early_stopping", json_true(), "{\"early_stopping\":true}");
    require_written("early_stopping", json_string("never"), "{\"early_stopping\":\"never\"}");
    require_written("negative_prompt", json_stringn("a\0", 2),
                    "{\"negative_prompt\":\"a\\u0000\"}");
    require_written("draft_model", json_string("./small"), "{\"draft_model\":\"./small\"}");

    struct error error;
    json_t *object = json_object();
    const struct setting *force_words = setting_find("force_words");
    test_require(setting_parse_flag(force_words, "[1]", object, &error) &&
                     setting_parse_flag(force_words, "[\"b\", \"c\"]", object, &error),
                 &error);
    require_json(object, "{\"force_words\":[\"[1]\",[\"b\",\"c\"]]}");
}

static void test_bad_structured_values(void **state)
{
    (void)state;
    require_refusal("logit_bias", json_pack("[ii]", 1, 2), "or a list of (id, bias) pairs");
    require_refusal("logit_bias", json_pack("{si}", "-1", 2), "keyed by token ids, not -1");
    require_refusal("logit_bias", json_pack("{ss}", "7", "x"), "token 7: logit_bias must be");
    require_refusal("logit_bias", json_pack("[[ii][ii]]", 7, 1, 7, 2), "has token 7 twice");
    require_refusal("order", json_pack("[ss]", "top_p", "top_p"), "has \"top_p\" twice");
    require_refusal("order", json_string("bad_words"), "or \"mirostat\", not \"bad_words\"");
    require_refusal("force_words", json_pack("[s[]]", "a"), "one phrase or more, not []");
    require_refusal("force_words", json_pack("[[[s]]]", "a"), "not [\"a\"]");
    require_refusal("early_stopping", json_integer(1), "true, false or \"never\"");
    require_refusal("amateur_model", json_stringn("a\0b", 3), "folder or hub name");
    require_refusal("negative_prompt", json_integer(1), "a string");
}

/* Takes over the object. */
static void require_ignored(json_t *object, const char *message)
{
    struct error error;
    struct settings settings;
    settings_init(&settings);
    test_require(settings_apply(&settings, object, &error), &error);

    assert_false(settings_check(&settings, &error));
    assert_int_equal(error.code, ERROR_BAD_SETTING);
    test_require_contains(error.message, message);
    settings_free(&settings);
    json_decref(object);
}

static void test_settings_that_would_be_ignored(void **state)
{
    (void)state;
    require_ignored(json_pack("{si}", "mirostat_eta", 1), "without mirostat");
    require_ignored(json_pack("{si}", "length_penalty", 2), "without num_beams above 1");
    require_ignored(json_pack("{ss}", "force_words", "a"), "without num_beams above 1");
    require_ignored(json_pack("{si}", "diversity_penalty", 1), "without num_beam_groups");
    require_ignored(json_pack("{ss}", "negative_prompt", "a"), "without a guidance_scale");
    require_ignored(json_pack("{si}", "amateur_temperature", 2), "without amateur_model");
    require_ignored(json_pack("{si}", "draft_tokens", 4), "without draft_model or draft_ngram");
    require_ignored(json_pack("{sssssi}", "amateur_model", "m", "contrastive_form", "ratio",
                              "contrastive_beta", 1),
                    "contrastive_beta has no effect without amateur_model and contrastive_form");
}

static void test_order_can_name_exactly_the_filters(void **state)
{
    (void)state;
    struct settings settings;
    fake_settings(&settings, "{'temperature': 2, 'top_k': 9, 'top_p': 0.9, 'min_p': 0.1, "
                             "'typical_p': 0.9, 'typical_band': 1, 'epsilon_cutoff': 0.1, "
                             "'eta_cutoff': 0.1, 'mirostat': 1, 'top_n_sigma': 1, "
                             "'top_h': 0.5, 'p_less': true, 'xtc_probability': 0.5}");
    struct rule_list list = rule_list_active(&settings, true);
    const char *const *words = setting_find("order")->words;

    for (size_t i = 0; i < list.count; i++) {
        assert_int_equal(list.rules[i]->kind, RULE_FILTER);
        assert_string_equal(list.rules[i]->name, words[i]);
    }
    assert_null(words[list.count]);
    settings_free(&settings);
}

static void test_the_table_suits_help(void **state)
{
    (void)state;
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        assert_ptr_equal(setting_find(setting->name), setting);
        assert_non_null(setting->help);
        assert_non_null(setting_group_name(setting->group));
        assert_true(setting_is_switch(setting) == (setting->placeholder == NULL));
        assert_true(i == 0 || setting_at(i - 1)->group <= setting->group);
    }
}

/* A rule finds its values by the place of its first setting. */
static void test_each_rule_reads_the_values_of_its_own_settings(void **state)
{
    (void)state;
    struct settings settings;
    settings_init(&settings);

    for (size_t i = 0; i < rule_registry_count(); i++) {
        const struct rule *rule = rule_registry_at(i);
        assert_false(rule_is_on(rule, &settings));
        for (size_t j = 0; j < rule->settings.count; j++) {
            const struct setting *declared = &rule->settings.rows[j];
            const char *kept = (const char *)&settings + setting_find(declared->name)->offset;
            if (declared->offset == 0) {
                assert_ptr_equal(&rule_values(rule, &settings)[j], kept);
            }
        }
    }
    settings_free(&settings);
}

static void test_a_rule_is_off_again_at_its_baseline(void **state)
{
    (void)state;
    struct error error;
    struct settings settings;
    fake_settings(&settings, "{'min_p': 0.1, 'top_p': 0.5, 'bad_words': 'a'}");
    assert_int_equal(rule_list_active(&settings, true).count, 3);
    assert_int_equal(rule_list_active(&settings, false).count, 1);

    json_t *baselines = json_pack("{sisns[]}", "min_p", 0, "top_p", "bad_words");
    test_require(settings_apply(&settings, baselines, &error), &error);
    assert_int_equal(rule_list_active(&settings, true).count, 0);
    assert_true(settings_is_given(&settings, setting_index("min_p")));
    assert_false(settings_is_given(&settings, setting_index("top_p")));

    json_decref(baselines);
    settings_free(&settings);
}

static void test_bits_reach_the_last_place_of_the_table(void **state)
{
    (void)state;
    struct setting_bits bits = {0};
    setting_bits_put(&bits, SETTINGS_MAX_COUNT - 1, true);
    setting_bits_put(&bits, SETTINGS_MAX_COUNT - 2, true);
    setting_bits_put(&bits, SETTINGS_MAX_COUNT - 2, false);

    for (size_t i = 0; i < SETTINGS_MAX_COUNT; i++) {
        assert_int_equal(setting_bits_get(&bits, i), i == SETTINGS_MAX_COUNT - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_equal_settings_are_written_alike),
        cmocka_unit_test(test_rules_are_listed_in_order),
        cmocka_unit_test(test_bad_values),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_flags),
        cmocka_unit_test(test_spellings_of_structured_values),
        cmocka_unit_test(test_bad_structured_values),
        cmocka_unit_test(test_settings_that_would_be_ignored),
        cmocka_unit_test(test_order_can_name_exactly_the_filters),
        cmocka_unit_test(test_the_table_suits_help),
        cmocka_unit_test(test_each_rule_reads_the_values_of_its_own_settings),
        cmocka_unit_test(test_a_rule_is_off_again_at_its_baseline),
        cmocka_unit_test(test_bits_reach_the_last_place_of_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
