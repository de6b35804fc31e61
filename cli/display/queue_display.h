/* A daemon's jobs and workers, as two tables on standard output. */
#pragma once

#include <jansson.h>

void queue_display_print(const json_t *status);
