/* A row while it is being read. A format hands over its fields, and the draft interprets them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/tokens.h"
#include "decoding/settings/values.h"
#include "job/prompts/field_picker.h"
#include "job/prompts/row_chat.h"
#include "job/prompts/row_tool_fields.h"
#include "job/prompts/swept_prompts.h"
#include "row.pb-c.h"

/* What stays the same from one row to the next. */
struct row_draft_job {
    const struct job_spec *spec;
    struct field_picker *picker; /* borrowed */
    bool sets_max_tokens;        /* so a request that gives none does not get OpenAI's default */
    bool truncates_prompts;
    bool expects_chat; /* a prompt is taken to be a user's message */

    /* NULL, or a borrowed object from which row_draft_add_field removes each name that it takes. */
    json_t *missing_fields;

    /* The last overrides that were valid, as given and as kept. Most files repeat theirs. */
    struct buffer last_overrides;
    struct buffer last_settings_json;
};

/* What only a request to OpenAI's API has. row.proto describes most of it. */
struct row_request {
    const char *url; /* it lives as long as the program */
    struct buffer model;
    bool echoes;
    bool lists_prompt_logprobs;
    struct buffer repeated_json;
    json_t *prompts; /* NULL unless there are several */
};

/* Set `job`, zero the rest, and use it for one row after another. */
struct row_draft {
    struct row_draft_job job;
    uint64_t line;

    struct buffer id;
    struct row_prompt prompt; /* empty beside `swept` */
    struct swept_prompts swept;
    struct token_list token_ids;
    struct buffer messages_json; /* empty if there are none */
    struct row_chat chat;
    struct row_tool_fields tool_fields;
    struct buffer negative_prompt;
    struct buffer continuation_text;
    struct token_list continuation_ids;
    struct buffer settings_json;
    struct buffer meta_json;
    bool has_prompt;
    bool has_token_ids;
    bool has_negative_prompt;
    bool has_continuation;
    bool continuation_is_text;

    struct row_request request;

    /* A bit for each row of the settings table whose name a data field has. */
    struct setting_bits settings_among_meta;
    struct buffer stray_override; /* the name of a data field such as "setting.top_p", if any */
    struct buffer unused_field;   /* the name of one that field_picker_keeps_as_data, if any */
    /* A data field that other programs would make part of a conversation. */
    bool has_system_among_meta;

    struct error failure;  /* the first; its code is ERROR_NONE while the row is good */
    bool lacks_only_input; /* once finished: it has no prompt of any kind, and no other fault */

    Sheaf__Row row;
    Sheaf__Continuation row_continuation;
    Sheaf__Error row_error;
};

void row_draft_begin(struct row_draft *draft, uint64_t line);

void row_draft_set_prompt(struct row_draft *draft, const char *text, size_t size);

/* Takes a field of any name. `json` is its value as JSON text, with numbers as the user wrote them.
 * It may be loose (loose_json.h) where it is only carried along. A bad field fails the row, which
 * still keeps its other fields. */
void row_draft_add_field(struct row_draft *draft, const char *name, const struct buffer *json);

/* Takes a list of several prompts, each text or token ids. The caller gives the first as a field.
 */
bool row_draft_set_prompt_list(struct row_draft *draft, json_t *prompts, struct error *error);

/* These take an id and overrides from a field of another name, which their errors mention. */
void row_draft_set_id(struct row_draft *draft, const char *name, const struct buffer *json);
void row_draft_set_messages(struct row_draft *draft, const char *name, const struct buffer *json);
void row_draft_set_settings(struct row_draft *draft, const char *name, json_t *overrides);

/* Parses such a value, for a field that has a meaning. A failure is ERROR_BAD_ROW. */
json_t *row_draft_parse(const struct buffer *json, struct error *error);

/* Makes it a bad row, unless it is one already. */
void row_draft_fail(struct row_draft *draft, const struct error *cause);

/* These two leave it to the caller to fail the row. The second replaces the draft's prompt with one
 * of a list. */
bool row_draft_take_settings(struct row_draft *draft, json_t *value, struct error *error);
bool row_draft_take_listed_prompt(struct row_draft *draft, json_t *value, struct error *error);

void row_draft_free(struct row_draft *draft);
