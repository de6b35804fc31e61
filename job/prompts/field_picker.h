/* Makes each row's prompt and id from the fields that a job names in `template`, `prompt_field` and
 * `id_field`. It sees one row's fields after another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "job/prompts/template.h"
#include "job/spec.h"

/* A prompt's text, with the fields of row.proto that say which parts of it came from the row. */
struct row_prompt {
    struct buffer text;
    size_t frame_before_bytes;
    size_t frame_after_bytes;
    uint32_t field_bounds[2 * TEMPLATE_MAX_SLOTS];
    size_t field_bound_count;
};

struct field_picker;

/* For a job that names no field, it does nothing. */
struct field_picker *field_picker_create(const struct job_spec *spec, struct error *error);

/* Accepts NULL. */
void field_picker_free(struct field_picker *picker);

/* The fields that every row must have; NULL past the last. */
const char *field_picker_name(const struct field_picker *picker, size_t index);

bool field_picker_makes_prompt(const struct field_picker *picker);

/* Whether a field that would steer a row is only data in this job; see row_field.h. */
bool field_picker_keeps_as_data(const struct field_picker *picker, const char *name);

/* Notes a field of the current row, with its value as JSON text. True if it is only data in this
 * job, whatever its name: beside a template, "prompt" is a field like any other. */
bool field_picker_offer(struct field_picker *picker, const char *name, const struct buffer *json);

/* Once a row's fields are offered: the JSON of its `id_field`, or NULL on failure; and its prompt,
 * which stays empty on failure. Call each only for a job that names such fields. */
const struct buffer *field_picker_id(const struct field_picker *picker, struct error *error);
bool field_picker_prompt(const struct field_picker *picker, struct row_prompt *out,
                         struct error *error);

void field_picker_end_row(struct field_picker *picker);

/* After the last row: refuses a field that none of them had. */
bool field_picker_check(const struct field_picker *picker, struct error *error);
