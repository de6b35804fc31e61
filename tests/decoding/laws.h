/* The law that a chain of rules makes of a row of logits, and checks on it. */
#pragma once

#include <stddef.h>

#include "base/isa.h"

/* The probability of each first token, after a prompt of token 0. Settings are as for
 * fake_settings. */
void law_after_rules(const char *settings_json, const float *logits, size_t size, enum isa isa,
                     double *out);

/* Fails the test unless the rules turn one law into the other on every instruction set, and whole
 * decoders draw their first tokens from it. */
void law_require(const char *settings_json, const double *before, const double *after, size_t size);
