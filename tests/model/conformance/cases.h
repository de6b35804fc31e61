/* The conformance suite's tests. The state of each is a `const struct subject *`. */
#pragma once

#include "tests/model/conformance/subjects.h"
#include "tests/support/test.h"

/* rows.c */
void embeddings_read_every_kind_of_table(void **state);
void rope_table_are_cosines_and_sines(void **state);
void norms_match_their_definitions(void **state);
void selections_take_the_rows_of_the_pass(void **state);

/* products.c */
void products_match_doubles_with_every_epilogue(void **state);
void product_bits_do_not_depend_on_the_batch(void **state);

/* attention.c */
void attention_matches_doubles_however_it_is_batched(void **state);
void attention_reaches_all_of_a_large_cache(void **state);

/* recurrent.c */
void convolutions_match_their_definition(void **state);
void the_delta_rule_matches_its_definition(void **state);

/* summaries.c */
void summaries_hold_the_best_logits(void **state);

/* models.c */
void models_match_transformers(void **state);
void model_bits_depend_on_neither_isa_threads_nor_chunks(void **state);
