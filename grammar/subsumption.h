/* Drops readings of a text that allow nothing which another reading does not.
 *
 * Under (.{1,80}\n?){1,50}, a line may have ended after any character, so each pair of counts is a
 * reading. Only those with the most room left matter, and they are few. What is dropped changes
 * the size of a state and never its language. */
#pragma once

#include "grammar/terms.h"

/* `pairs` holds stacks, each as its top and what lies below. Those that stay keep their order. */
void subsumption_prune(const struct terms *terms, struct term_list *pairs);
