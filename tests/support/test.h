/* cmocka, with the headers that it needs first, and what most tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* Fails the test, showing the error's message, unless `ok`. */
void test_require(bool ok, const struct error *error);

/* Fails the test unless `text` holds `part`. */
void test_require_contains(const char *text, const char *part);

/* A cmocka setup and teardown pair. The state is the path of a new, empty folder. */
int test_folder_setup(void **state);
int test_folder_teardown(void **state);

/* Seeded randomness for property tests (SplitMix64). */
uint64_t test_random(uint64_t *state);

/* Uniform in [-1, 1). */
float test_random_float(uint64_t *state);
