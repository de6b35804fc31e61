/* The distribution that a chain of rules makes of a row of logits, and checks on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"

/* The probability of each first token, after a prompt of token 0. Settings are as for
 * fake_settings. */
void distribution_after_rules(const char *settings_json, const float *logits, size_t size,
                              enum isa isa, double *out);

/* Fails the test unless the rules turn one distribution into the other on every instruction set,
 * and whole decoders draw their first tokens from it. */
void distribution_require(const char *settings_json, const double *before, const double *after,
                          size_t size);

/* Fills from 1 to `capacity` logits, of which some are -inf, and returns how many. */
size_t distribution_random_logits(float *out, size_t capacity, bool with_ties, uint64_t *random);
