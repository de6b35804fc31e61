/* Finds in each row the fields that a job names in `template`, `prompt_field`, `messages_field`,
 * `id_field` and `reference_field`, each by a path (field_path.h), and makes the prompt from them.
 * It sees one row's fields after another. */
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

enum pick_role {
    PICK_SLOT, /* of the template */
    PICK_PROMPT,
    PICK_MESSAGES,
    PICK_ID,
    PICK_REFERENCE,
};

struct field_picker;

/* For a job that names no field, it does nothing. */
struct field_picker *field_picker_create(const struct job_spec *spec, struct error *error);

/* Accepts NULL. */
void field_picker_free(struct field_picker *picker);

/* The job's plug-in, whose settings a column may name; or NULL. */
const struct plugin *field_picker_plugin(const struct field_picker *picker);

/* The paths of the fields that the file must have; NULL past the last. */
const char *field_picker_name(const struct field_picker *picker, size_t index);

/* Whether a name is one of those paths. */
bool field_picker_has_name(const struct field_picker *picker, const char *name);

/* Whether the job names the fields that make a row's text or its messages. */
bool field_picker_makes_prompt(const struct field_picker *picker);

/* How many templates the sweep has, which is 0 unless it varies them; and each one's hash. */
size_t field_picker_swept_count(const struct field_picker *picker);
uint64_t field_picker_template_hash(const struct field_picker *picker, size_t index);

/* Whether a field is a row's whole prompt, so that an empty cell leaves the row without one. */
bool field_picker_is_prompt(const struct field_picker *picker, const char *name);

/* Whether `reference_field` is in this field, which a report must then find among the data. */
bool field_picker_holds_reference(const struct field_picker *picker, const char *name);

/* Whether a field that would steer a row is only data in this job; see row_field.h. */
bool field_picker_keeps_as_data(const struct field_picker *picker, const char *name);

/* Notes a field of the current row, with its value as JSON text. True if it is only data in this
 * job, whatever its name: beside a template, "prompt" is a field like any other. */
bool field_picker_offer(struct field_picker *picker, const char *name, const struct buffer *json);

/* Once a row's fields are offered: the JSON of its id or messages, or NULL on failure; and its
 * prompt, which stays empty on failure. Call each only for a job that names such fields.
 * `index` is 0, or the number of a swept template. */
const struct buffer *field_picker_value(const struct field_picker *picker, enum pick_role role,
                                        struct error *error);
bool field_picker_prompt(const struct field_picker *picker, size_t index, struct row_prompt *out,
                         struct error *error);

void field_picker_end_row(struct field_picker *picker);

/* After the last row: refuses a field that none of them had. */
bool field_picker_check(const struct field_picker *picker, struct error *error);
