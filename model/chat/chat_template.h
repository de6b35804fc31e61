/* A model's chat template, applied as transformers' apply_chat_template does with
 * add_generation_prompt. Once loaded it is immutable, and any number of threads may share it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"

struct chat_template;

/* Compiles a model folder's chat_template.jinja, or else the template in its tokenizer_config.json.
 * It is ERROR_BAD_INPUT to have neither. */
struct chat_template *chat_template_load(const char *folder, struct error *error);

/* Accepts NULL. */
void chat_template_free(struct chat_template *template);

/* A hash of the special tokens that the template is given, such as bos_token. */
struct hash chat_template_tokens_hash(const struct chat_template *template);

/* ERROR_BAD_INPUT unless this is an object of variables that a template may be given. */
bool chat_template_check_kwargs(const json_t *kwargs, struct error *error);

/* Appends the text of `messages`, which come from chat_messages_read. It spells out any BOS, so
 * encode it without the tokenizer's frame. `kwargs` may be NULL. A failure is ERROR_BAD_ROW. */
bool chat_template_render(const struct chat_template *template, json_t *messages, json_t *kwargs,
                          struct buffer *out, struct error *error);
