/* All the models that a job names: in its settings, its sweep and its rows. */
#pragma once

#include "job/spec.h"

/* Adds their locations as keys of the object `models`. The prompt file need not exist yet. */
bool model_list_of_job(const struct job_spec *spec, json_t *models, struct error *error);
