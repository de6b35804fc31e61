/* Text to token ids and back, as a Hugging Face tokenizer.json describes it.
 *
 * Encoding cuts out the added tokens, normalizes the rest, splits it into words and merges each
 * word's symbols (BPE). The file's `truncation` and `padding` are ignored: the caller limits
 * lengths. A loaded tokenizer is immutable, and any number of threads may share it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/tokens.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/tokenizer_config.h"

enum {
    TOKENIZER_TEXT_LIMIT_BYTES = 64 << 20
};

struct tokenizer;

/* Reads a tokenizer.json. A malformed file is ERROR_BAD_INPUT, and so is one that uses a component
 * that Sheaf does not implement; the message names it. `config` may be NULL. Its added tokens join
 * the file's own, and its `llama_scheme` overrides what the file says of spaces. */
struct tokenizer *tokenizer_load(const char *path, const struct tokenizer_config *config,
                                 struct error *error);

/* The same for a model's own tokenizer. */
struct tokenizer *tokenizer_open(const struct checkpoint *checkpoint,
                                 const struct tokenizer_config *config, struct error *error);

/* Accepts NULL. */
void tokenizer_free(struct tokenizer *tokenizer);

/* One more than the highest id, added tokens included. The model's own size may differ. */
size_t tokenizer_size(const struct tokenizer *tokenizer);

/* Equal for two tokenizers whose ids stand for the same tokens, however their files are written. */
struct hash tokenizer_vocabulary_hash(const struct tokenizer *tokenizer);

/* Appends the ids of the text alone. The text may hold NULs, and a special token spelled out in it
 * becomes that token, unless it was escaped (see escape.h). Invalid UTF-8 is ERROR_BAD_INPUT, and
 * text past the limit is ERROR_PROMPT_TOO_LONG; on failure `out` keeps its contents. */
bool tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t size,
                      struct token_list *out, struct error *error);

/* The same, for a text that the caller will put inside the frame. If the text begins by spelling
 * out the frame's leading tokens, they are left out, so that the model reads them once. */
bool tokenizer_encode_unframed(const struct tokenizer *tokenizer, const char *text, size_t size,
                               struct token_list *out, struct error *error);

/* As tokenizer_encode_unframed, with the frame added. */
bool tokenizer_encode_framed(const struct tokenizer *tokenizer, const char *text, size_t size,
                             struct token_list *out, struct error *error);

/* As tokenizer_encode, for text that is a part of generated text: a Prepend normalizer or a
 * Metaspace pre-tokenizer puts no space before it. */
bool tokenizer_encode_continuation(const struct tokenizer *tokenizer, const char *text, size_t size,
                                   struct token_list *out, struct error *error);

/* An added token as a text spells it. The size is 0 when there is none. */
struct spelled_token {
    token_id id;
    size_t size;
};

/* The longest added token, or the longest special one, with which the text starts. */
struct spelled_token tokenizer_added_token_at(const struct tokenizer *tokenizer, const char *text,
                                              size_t size);
struct spelled_token tokenizer_special_token_at(const struct tokenizer *tokenizer, const char *text,
                                                size_t size);

/* Whether the spelling of any special token begins with this byte. */
bool tokenizer_starts_special_token(const struct tokenizer *tokenizer, char byte);

/* Owned by the tokenizer. */
const struct token_frame *tokenizer_frame(const struct tokenizer *tokenizer);

/* The bytes that a token adds to generated text, in constant time. They keep a leading space, and
 * may be part of a character. There are none for a special token or an unknown id. Never NULL;
 * owned by the tokenizer, and not NUL-terminated. */
const char *tokenizer_token_bytes(const struct tokenizer *tokenizer, token_id id, size_t *size);

/* The same for how a special token is written. There is nothing for any other token. */
const char *tokenizer_special_text(const struct tokenizer *tokenizer, token_id id, size_t *size);

/* Appends a whole text, with its special tokens spelled out and nothing for an unknown id. The
 * bytes need not be valid UTF-8: see utf8_append_repaired. */
void tokenizer_decode(const struct tokenizer *tokenizer, const token_id *ids, size_t count,
                      struct buffer *out);
