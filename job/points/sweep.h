/* A job's points: each named point × its own grid × the common grid.
 *
 * A point leaves out what cannot matter to it: the seed if it draws nothing at random, and a
 * setting whose feature a swept value turns off. Combinations that then agree are one point. So a
 * point's name and settings never depend on which other values are listed, and a job can grow. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/points/variation.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

/* Gives a header with a seal for each variant its points, the last axis varying fastest; a job
 * without a sweep has one. Each has passed settings_check. Errors name the point and the place. On
 * failure the header may hold some points, which are freed with it. */
bool sweep_add_points(const struct job_spec *spec, const struct variation *variation,
                      Sheaf__JobHeader *header, struct error *error);
