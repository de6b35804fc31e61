/* A model's chat template, applied as transformers' apply_chat_template does.
 * Once loaded it is immutable, and any number of threads may share it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "text/tokenizer/tokenizer_config.h"

struct chat_template;

/* Whether the model has a chat_template.jinja, or the configuration a template, usable or not. */
bool chat_template_exists(const struct checkpoint *checkpoint,
                          const struct tokenizer_config *config);

/* Compiles the first of those. It is ERROR_BAD_INPUT to have neither. */
struct chat_template *chat_template_load(const struct checkpoint *checkpoint,
                                         const struct tokenizer_config *config,
                                         struct error *error);

/* Compiles a template that is not the model's own. */
struct chat_template *chat_template_compile(const char *source, size_t size,
                                            const struct tokenizer_config *config,
                                            struct error *error);

/* Accepts NULL. */
void chat_template_free(struct chat_template *template);

/* The model's template named "tool_use" if it has one, and otherwise this. Borrowed. */
const struct chat_template *chat_template_for_tools(const struct chat_template *template);

/* Whether they have the same source. */
bool chat_template_equal(const struct chat_template *a, const struct chat_template *b);

/* False for a variable that cannot matter, because the template never names it. */
bool chat_template_mentions(const struct chat_template *template, const char *variable);

/* Borrowed. */
const char *chat_template_source(const struct chat_template *template);

/* Whether its source holds this text. */
bool chat_template_spells(const struct chat_template *template, const char *text);

/* ERROR_BAD_INPUT unless this is an object of variables that a template may be given. */
bool chat_template_check_kwargs(const json_t *kwargs, struct error *error);

/* Appends the text of `messages`, which come from chat_messages_read. It spells out any BOS, so
 * encode it without the tokenizer's frame. `kwargs` may be NULL. The text ends with the
 * opening of a reply, unless they turn off `add_generation_prompt`; with `continue_final_message`
 * it ends inside the last message's content, or its reasoning if that is the value.
 * A failure is ERROR_BAD_ROW. */
bool chat_template_render(const struct chat_template *template, json_t *messages, json_t *kwargs,
                          struct buffer *out, struct error *error);
