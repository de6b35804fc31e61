/* The checks of a job as a whole, once its file and its flags have all been applied. */
#pragma once

#include "job/spec.h"

/* It needs a model, prompts, and settings that go together at every point. No model is opened. */
bool job_spec_check(const struct job_spec *spec, struct error *error);
