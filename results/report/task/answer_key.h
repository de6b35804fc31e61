/* The right answers of the row at hand, and what an answer earns against them. */
#pragma once

#include "results/report/options.h"
#include "results/report/references.h"
#include "results/report/task/chrf.h"
#include "results/report/task/sample.h"

struct answer_key;

/* The report has its labels. It and the options must outlive the key. */
struct answer_key *answer_key_create(const struct report *report,
                                     const struct report_options *options);

/* Accepts NULL. */
void answer_key_free(struct answer_key *key);

/* The references, of which there may be none, last until the next call. It fails if one has no
 * number, and the rule needs one. */
bool answer_key_begin_row(struct answer_key *key, const struct references *references,
                          struct error *error);

/* Sets the sample's key, labels and `is_right` from its answer. If the rule can make nothing of
 * that answer, the sample loses it. */
void answer_key_grade(struct answer_key *key, struct sample *sample);

/* Adds the sample's token F1 and the counts for chrF, each against the reference that suits it. */
void answer_key_add_overlap(const struct answer_key *key, const struct sample *sample,
                            struct sums *sums);
