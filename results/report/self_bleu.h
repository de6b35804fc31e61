/* Self-BLEU (Zhu et al., 2018): the BLEU-4 of each text, with all the others as its references.
 * As in their Texygen, a length of n-gram with no match counts a tenth of one. */
#pragma once

#include "results/report/words.h"

/* The sum over the texts, of which there are at least two. Each gives from 0 to 1. */
double self_bleu_sum(const struct words *words);
