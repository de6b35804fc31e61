#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "tests/decoding/rig.h"
#include "tests/support/test.h"

enum {
    SIZE = 5,
    LONGEST = 40,
};

static const char *const pieces[SIZE] = {"a", "b", "c", "d:", "e"};

/* The history is a digit for each token. */
static void find_penalties(const char *settings_json, const char *history, double out[SIZE])
{
    token_id prompt[LONGEST];
    for (size_t i = 0; history[i] != '\0'; i++) {
        prompt[i] = history[i] - '0';
    }

    struct rig rig = {
        .vocabulary_size = SIZE,
        .isa = isa_best(),
        .prompt = prompt,
        .prompt_count = strlen(history),
        .fake = {.pieces = pieces, .piece_count = ARRAY_LENGTH(pieces)},
    };
    rig_open(&rig, settings_json);
    rig_apply(&rig, (float[SIZE]){0});
    for (size_t id = 0; id < SIZE; id++) {
        out[id] = -rig.set.scores[id];
    }
    rig_close(&rig);
}

static void require_penalties(const char *settings_json, const char *history,
                              const double expected[SIZE])
{
    double penalties[SIZE];
    find_penalties(settings_json, history, penalties);
    for (size_t id = 0; id < SIZE; id++) {
        if (fabs(penalties[id] - expected[id]) > 1e-5 * expected[id]) {
            fail_msg("after %s, token %zu pays %g, not %g", history, id, penalties[id],
                     expected[id]);
        }
    }
}

static const double none[SIZE] = {0};

static void test_worked_values_of_llama_cpp(void **state)
{
    (void)state;
    const char *once = "{'dry_multiplier': 1, 'dry_base': 1.1}";
    require_penalties(once, "01", none);
    require_penalties(once, "01201", (double[SIZE]){[2] = log(0.296923 / 0.109232)});
    require_penalties(once, "013401", none);
    require_penalties("{'dry_multiplier': 2, 'dry_base': 1.1}", "01201",
                      (double[SIZE]){[2] = log(0.241818 / 0.032727)});
    require_penalties("{'dry_multiplier': 1, 'dry_allowed_length': 4}", "0123401", none);
}

static void test_breakers_and_reach(void **state)
{
    (void)state;
    const char *history = "0124012";
    require_penalties("{'dry_multiplier': 1}", history, (double[SIZE]){[4] = 1.75});
    require_penalties("{'dry_multiplier': 1, 'dry_penalty_last_n': 6}", history,
                      (double[SIZE]){[4] = 1});
    require_penalties("{'dry_multiplier': 1, 'dry_sequence_breakers': 'ea'}", history,
                      (double[SIZE]){[4] = 1});
    require_penalties("{'dry_multiplier': 1, 'dry_sequence_breakers': 'eab'}", history, none);
    require_penalties("{'dry_multiplier': 1, 'dry_sequence_breakers': 'cab'}", history,
                      (double[SIZE]){[4] = 1.75});
    require_penalties("{'dry_multiplier': 1, 'dry_sequence_breakers': 'none'}", "01301",
                      (double[SIZE]){[3] = 1});
}

static void test_a_long_repeat_costs_a_finite_amount(void **state)
{
    (void)state;
    require_penalties("{'dry_multiplier': 1, 'dry_base': 100}", "000000000000000000000000000000",
                      (double[SIZE]){1e30});
}

/* The definition, word for word. Token 3 holds a breaker. */
static void penalise_plainly(const char *history, size_t count, double out[SIZE])
{
    for (size_t next = 1; next < count; next++) {
        size_t length = 0;
        while (length < next && history[next - 1 - length] == history[count - 1 - length] &&
               history[count - 1 - length] != '3') {
            length++;
        }

        int id = history[next] - '0';
        if (length >= 2 && id != 3) {
            out[id] = fmax(out[id], 0.8 * pow(1.75, (double)length - 2));
        }
    }
}

static void test_random_histories(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (size_t round = 0; round < 500; round++) {
        char history[LONGEST + 1] = {0};
        size_t count = 1 + test_random(&random) % LONGEST;
        for (size_t i = 0; i < count; i++) {
            history[i] = "0000001111123"[test_random(&random) % 13];
        }

        double expected[SIZE] = {0};
        penalise_plainly(history, count, expected);
        require_penalties("{'dry_multiplier': 0.8}", history, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_worked_values_of_llama_cpp),
        cmocka_unit_test(test_breakers_and_reach),
        cmocka_unit_test(test_a_long_repeat_costs_a_finite_amount),
        cmocka_unit_test(test_random_histories),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
