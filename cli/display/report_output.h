/* How `sheaf report` shows a report: its flags, and the formats that they choose among. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cli/arguments.h"
#include "results/report/tables/point_table.h"

struct report_output_options {
    size_t format;
    bool is_whole;
    struct point_table_measures measures; /* none unless they were named */
};

extern const struct flag_group report_output_flags;

bool report_output_read_flags(const struct arguments *arguments, struct report_output_options *out,
                              struct error *error);

/* Fails, before it prints anything, if the report lacks a measure that was named. */
bool report_output_print(const struct report *report, const struct report_output_options *options,
                         struct error *error);
