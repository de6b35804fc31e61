/* Writes an explanation to standard output. The report must have at least one step. */
#pragma once

#include "engine/explainer.h"

/* A row for each token and a column for each step. */
void explanation_display_table(const struct explainer_report *report);

/* One object on one line, with the fields of docs/reference/scoring.md. */
void explanation_display_json(const struct explainer_report *report);
