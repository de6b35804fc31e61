/* What several endpoints do with a parameter. The `parameter_` calls fit `struct parameter`. */
#pragma once

#include "job/prompts/openai/endpoint.h"

/* The value of a parameter of the body; NULL if it is absent or null. */
json_t *request_value(const struct request *request, const char *name);

/* Whether the value is this string. */
bool request_is_word(const json_t *value, const char *word);

/* Whether the value is an object whose "type" is this. */
bool request_has_type(const json_t *value, const char *type);

/* Holds the text to a format with a "type". `schema` is where the format keeps its schema, if it
 * has one, and `schema_place` names that place. */
bool request_set_format(struct request *request, const char *name, const json_t *format,
                        json_t *schema, const char *schema_place, struct error *error);

/* The row's field of that name, which is data unless a row gives it a meaning. */
bool parameter_field(struct request *request, const char *name, json_t *value, struct error *error);

/* The same for a string. */
bool parameter_label(struct request *request, const char *name, json_t *value, struct error *error);

bool parameter_model(struct request *request, const char *name, json_t *value, struct error *error);

/* The setting of that name. */
bool parameter_setting(struct request *request, const char *name, json_t *value,
                       struct error *error);

/* Refuses any value that asks for something. */
bool parameter_off(struct request *request, const char *name, json_t *value, struct error *error);

/* For a job of format version 1. */
bool parameter_needs_new_job(struct request *request, const char *name, json_t *value,
                             struct error *error);

/* Another name for max_tokens. */
bool parameter_token_limit(struct request *request, const char *name, json_t *value,
                           struct error *error);

bool parameter_response_format(struct request *request, const char *name, json_t *value,
                               struct error *error);
bool parameter_prompt_logprobs(struct request *request, const char *name, json_t *value,
                               struct error *error);

/* These take the forms of /v1/chat/completions. */
bool parameter_tools(struct request *request, const char *name, json_t *value, struct error *error);
bool parameter_tool_choice(struct request *request, const char *name, json_t *value,
                           struct error *error);
bool parameter_parallel_tool_calls(struct request *request, const char *name, json_t *value,
                                   struct error *error);
