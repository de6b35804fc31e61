/* test_model_conformance [PREFIX [--only PATTERN | --skip PATTERN]]
 * Every backend, or those whose names begin so, against references that share no code with them.
 * The pattern picks cases by name, and may hold a `*`. */
#include "tests/model/conformance/cases.h"

#include <string.h>

#include "tests/model/shim_module.h"

static int try_subject(struct subject subject)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(embeddings_read_every_kind_of_table, &subject),
        cmocka_unit_test_prestate(rope_table_are_cosines_and_sines, &subject),
        cmocka_unit_test_prestate(norms_match_their_definitions, &subject),
        cmocka_unit_test_prestate(selections_take_the_rows_of_the_pass, &subject),
        cmocka_unit_test_prestate(products_match_doubles_with_every_epilogue, &subject),
        cmocka_unit_test_prestate(product_bits_do_not_depend_on_the_batch, &subject),
        cmocka_unit_test_prestate(attention_matches_doubles_however_it_is_batched, &subject),
        cmocka_unit_test_prestate(attention_reaches_all_of_a_large_cache, &subject),
        cmocka_unit_test_prestate(convolutions_match_their_definition, &subject),
        cmocka_unit_test_prestate(the_delta_rule_matches_its_definition, &subject),
        cmocka_unit_test_prestate(summaries_hold_the_best_logits, &subject),
        cmocka_unit_test_prestate(models_match_transformers, &subject),
        cmocka_unit_test_prestate(model_bits_depend_on_neither_isa_threads_nor_chunks, &subject),
    };
    print_message("%s\n", subject.name);
    return cmocka_run_group_tests_name(subject.name, tests, NULL, NULL);
}

int main(int argc, char **argv)
{
    const char *prefix = argc > 1 ? argv[1] : "";
    if (argc == 4 && strcmp(argv[2], "--only") == 0) {
        cmocka_set_test_filter(argv[3]);
    } else if (argc == 4 && strcmp(argv[2], "--skip") == 0) {
        cmocka_set_skip_filter(argv[3]);
    } else if (argc > 2) {
        print_error("Usage: %s [PREFIX [--only PATTERN | --skip PATTERN]]\n", argv[0]);
        return 2;
    }
    shim_module_use_by_default();

    int tried = 0;
    int failures = 0;
    for (size_t i = 0; i < subject_count; i++) {
        if (strncmp(subjects[i].name, prefix, strlen(prefix)) == 0 &&
            isa_is_supported(subjects[i].isa)) {
            failures += try_subject(subjects[i]);
            tried++;
        }
    }
    return failures > 0 || tried == 0;
}
