#include "text/tokenizer/tokenizer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/document.h"
#include "text/tokenizer/escape_code.h"
#include "text/tokenizer/gguf/vocabulary.h"
#include "text/tokenizer/llama_class.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/stage.h"

struct tokenizer {
    struct added_tokens added;
    struct tokenizer_stage normalizer;
    struct tokenizer_stage pre_tokenizer;
    struct bpe bpe;
    struct token_frame frame;
    struct tokenizer_stage decoder;

    /* By id, added tokens included. */
    struct pieces spellings;
    struct pieces generated_bytes;
    struct pieces special_texts;

    struct hash vocabulary_hash; /* of added tokens as written, whether normalized or not */
};

/* The working memory of one call. */
struct scratch {
    struct pieces text;
    struct pieces words;
    struct pieces spare;
};

static void scratch_free(struct scratch *scratch)
{
    pieces_free(&scratch->text);
    pieces_free(&scratch->words);
    pieces_free(&scratch->spare);
}

/* Turns the tokens in `scratch->text` into the parts of a text. */
static void run_decoder(const struct tokenizer *tokenizer, struct scratch *scratch)
{
    struct error error;
    bool ok = stage_apply(&tokenizer->decoder, TEXT_START, &scratch->text, &scratch->spare, &error);
    assert(ok);
}

/* A decoder may treat the start of a text apart, dropping a space there. Decoding the token after
 * a plain letter gives what it adds anywhere else. */
static void push_generated_bytes(struct tokenizer *tokenizer, struct piece spelling,
                                 struct scratch *scratch)
{
    const struct piece letter = {"a", 1};
    pieces_clear(&scratch->text);
    pieces_push(&scratch->text, letter);
    pieces_push(&scratch->text, spelling);
    run_decoder(tokenizer, scratch);

    struct piece both = {buffer_string(&scratch->text.bytes), scratch->text.bytes.size};
    size_t start = size_min(letter.size, both.size);
    pieces_push(&tokenizer->generated_bytes, piece_slice(both, start, both.size));
}

static void index_tokens(struct tokenizer *tokenizer)
{
    const struct added_tokens *added = &tokenizer->added;
    const struct pieces *vocabulary = &tokenizer->bpe.tokens.spellings;

    size_t id_count = vocabulary->count;
    const struct added_token **added_by_id =
        memory_allocate(id_count + added->contents.count, sizeof(struct added_token *));
    for (size_t i = 0; i < added->contents.count; i++) {
        size_t id = (size_t)added->tokens[i].id;
        added_by_id[id] = &added->tokens[i];
        id_count = id < id_count ? id_count : id + 1;
    }

    struct scratch scratch = {0};
    for (size_t id = 0; id < id_count; id++) {
        const struct added_token *token = added_by_id[id];
        size_t index = token != NULL ? (size_t)(token - added->tokens) : id;
        struct piece content = pieces_get(token != NULL ? &added->contents : vocabulary, index);
        struct piece spelling = token != NULL ? pieces_get(&added->spellings, index) : content;

        tokenizer->vocabulary_hash =
            hash_chain(tokenizer->vocabulary_hash, content.bytes, content.size);
        pieces_push(&tokenizer->spellings, spelling);

        if (token != NULL && token->special) {
            pieces_close(&tokenizer->generated_bytes);
            pieces_push(&tokenizer->special_texts, content);
        } else {
            pieces_close(&tokenizer->special_texts);
            push_generated_bytes(tokenizer, spelling, &scratch);
        }
    }

    scratch_free(&scratch);
    free((void *)added_by_id);
}

static bool read_components(struct tokenizer *tokenizer, const json_t *root, struct error *error)
{
    if (!bpe_load(&tokenizer->bpe, json_object_get(root, "model"), error)) {
        return error_prefix(error, "model");
    }
    if (!stage_load(&tokenizer->normalizer, STAGE_NORMALIZER, root, error) ||
        !stage_load(&tokenizer->pre_tokenizer, STAGE_PRE_TOKENIZER, root, error) ||
        !stage_load(&tokenizer->decoder, STAGE_DECODER, root, error) ||
        !added_tokens_load(&tokenizer->added, root, &tokenizer->bpe.tokens, &tokenizer->normalizer,
                           error)) {
        return false;
    }
    if (tokenizer->decoder.count == 0) {
        return error_set(error, ERROR_BAD_INPUT, "decoder: one is needed to turn tokens into text");
    }
    index_tokens(tokenizer);

    const json_t *processor = json_object_get(root, "post_processor");
    if (processor != NULL && !json_is_null(processor) &&
        !post_processor_apply(processor, tokenizer_size(tokenizer), &tokenizer->frame, error)) {
        return error_prefix(error, "post_processor");
    }
    return true;
}

/* Takes the root of a tokenizer.json. Errors start with `place`. */
static struct tokenizer *create(json_t *root, const char *place,
                                const struct tokenizer_config *config, struct error *error)
{
    if (json_object_get(root, "added_tokens") == NULL) {
        json_object_set_new(root, "added_tokens", json_array());
    }
    if (config != NULL) {
        json_array_extend(json_object_get(root, "added_tokens"), config->added_tokens);
    }
    if (config != NULL && config->llama_scheme != NULL) {
        llama_class_apply(root, config->llama_scheme);
    }

    struct tokenizer *tokenizer = memory_allocate(1, sizeof *tokenizer);
    if (!read_components(tokenizer, root, error)) {
        error_prefix(error, "%s", place);
        tokenizer_free(tokenizer);
        tokenizer = NULL;
    }

    json_decref(root);
    return tokenizer;
}

struct tokenizer *tokenizer_load(const char *path, const struct tokenizer_config *config,
                                 struct error *error)
{
    json_t *root = document_read(path, error);
    return root != NULL ? create(root, path, config, error) : NULL;
}

struct tokenizer *tokenizer_open(const struct checkpoint *checkpoint,
                                 const struct tokenizer_config *config, struct error *error)
{
    if (checkpoint->metadata == NULL) {
        return tokenizer_load(checkpoint->tokenizer_path, config, error);
    }

    json_t *root = gguf_vocabulary_document(checkpoint->metadata, error);
    return root != NULL ? create(root, "the GGUF tokenizer", config, error) : NULL;
}

void tokenizer_free(struct tokenizer *tokenizer)
{
    if (tokenizer == NULL) {
        return;
    }

    added_tokens_free(&tokenizer->added);
    stage_free(&tokenizer->normalizer);
    stage_free(&tokenizer->pre_tokenizer);
    bpe_free(&tokenizer->bpe);
    token_list_free(&tokenizer->frame.before);
    token_list_free(&tokenizer->frame.after);
    stage_free(&tokenizer->decoder);
    pieces_free(&tokenizer->spellings);
    pieces_free(&tokenizer->generated_bytes);
    pieces_free(&tokenizer->special_texts);
    free(tokenizer);
}

size_t tokenizer_size(const struct tokenizer *tokenizer)
{
    return tokenizer->spellings.count;
}

struct hash tokenizer_vocabulary_hash(const struct tokenizer *tokenizer)
{
    return tokenizer->vocabulary_hash;
}

const struct token_frame *tokenizer_frame(const struct tokenizer *tokenizer)
{
    return &tokenizer->frame;
}

static struct spelled_token token_at(const struct tokenizer *tokenizer, struct piece text,
                                     bool only_special)
{
    size_t size = 0;
    const struct added_token *token =
        added_tokens_match(&tokenizer->added, text, only_special, &size);
    return (struct spelled_token){token != NULL ? token->id : TOKEN_ABSENT, size};
}

struct spelled_token tokenizer_added_token_at(const struct tokenizer *tokenizer, const char *text,
                                              size_t size)
{
    return token_at(tokenizer, (struct piece){text, size}, false);
}

struct spelled_token tokenizer_special_token_at(const struct tokenizer *tokenizer, const char *text,
                                                size_t size)
{
    return token_at(tokenizer, (struct piece){text, size}, true);
}

bool tokenizer_starts_special_token(const struct tokenizer *tokenizer, char byte)
{
    return tokenizer->added.starts_special[(unsigned char)byte];
}

static enum text_place after_added_token(enum text_place place)
{
    return place == TEXT_START ? TEXT_MIDDLE : place;
}

/* Encodes normalized text that holds no added token. */
static bool encode_words(const struct tokenizer *tokenizer, struct piece text,
                         enum text_place place, struct scratch *scratch, struct token_list *out,
                         struct error *error)
{
    pieces_clear(&scratch->words);
    pieces_push(&scratch->words, text);
    return stage_apply(&tokenizer->pre_tokenizer, place, &scratch->words, &scratch->spare, error) &&
           bpe_encode(&tokenizer->bpe, &scratch->words, out, error);
}

/* The same for text with escapes. A vocabulary might merge a spelling into its special token. */
static bool encode_escaped(const struct tokenizer *tokenizer, struct piece text,
                           enum text_place place, struct scratch *scratch, struct token_list *out,
                           struct error *error)
{
    struct buffer plain = {0};
    escape_undo(text.bytes, text.size, &plain);
    size_t first = out->count;
    bool ok =
        encode_words(tokenizer, (struct piece){plain.data, plain.size}, place, scratch, out, error);

    for (size_t i = first; ok && i < out->count; i++) {
        struct piece spelling = pieces_get(&tokenizer->spellings, (size_t)out->ids[i]);
        if (token_at(tokenizer, spelling, true).id == out->ids[i] &&
            memmem(plain.data, plain.size, spelling.bytes, spelling.size) != NULL) {
            ok = error_set(error, ERROR_BAD_ROW,
                           "this tokenizer can write %.*s only as a special token",
                           (int)spelling.size, spelling.bytes);
        }
    }
    buffer_free(&plain);
    return ok;
}

/* Encodes text that holds only those added tokens that are sought after normalizing. */
static bool normalize_and_encode(const struct tokenizer *tokenizer, struct piece text,
                                 enum text_place place, struct scratch *scratch,
                                 struct token_list *out, struct error *error)
{
    pieces_clear(&scratch->text);
    pieces_push(&scratch->text, text);
    if (!stage_apply(&tokenizer->normalizer, place, &scratch->text, &scratch->spare, error)) {
        return false;
    }

    struct added_scan scan = {&tokenizer->added, pieces_get(&scratch->text, 0), .normalized = true};
    struct piece plain;
    token_id id = TOKEN_ABSENT;
    while (added_scan_next(&scan, &plain, &id)) {
        bool ok =
            escape_is_in(plain.bytes, plain.size)
                ? encode_escaped(tokenizer, plain, place, scratch, out, error)
                : plain.size == 0 || encode_words(tokenizer, plain, place, scratch, out, error);
        if (!ok) {
            return false;
        }
        if (id != TOKEN_ABSENT) {
            token_list_push(out, id);
            place = after_added_token(place);
        }
    }
    return true;
}

static bool check_text(const char *text, size_t size, struct error *error)
{
    if (size > TOKENIZER_TEXT_LIMIT_BYTES) {
        return error_set(error, ERROR_PROMPT_TOO_LONG, "the text is over the limit of %d bytes",
                         TOKENIZER_TEXT_LIMIT_BYTES);
    }

    size_t valid = utf8_valid_prefix(text, size);
    if (valid < size) {
        return error_set(error, ERROR_BAD_INPUT, "invalid UTF-8 at byte %zu", valid + 1);
    }
    return true;
}

static bool encode_at(const struct tokenizer *tokenizer, const char *text, size_t size,
                      enum text_place place, struct token_list *out, struct error *error)
{
    size_t original_count = out->count;
    struct scratch scratch = {0};
    struct added_scan scan = {&tokenizer->added, {size > 0 ? text : "", size}, .normalized = false};
    struct piece plain;
    token_id id = TOKEN_ABSENT;

    bool ok = check_text(text, size, error);
    while (ok && added_scan_next(&scan, &plain, &id)) {
        ok = plain.size == 0 || normalize_and_encode(tokenizer, plain, place, &scratch, out, error);
        if (id != TOKEN_ABSENT) {
            token_list_push(out, id);
            place = after_added_token(place);
        }
    }

    if (!ok) {
        out->count = original_count;
    }
    scratch_free(&scratch);
    return ok;
}

bool tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t size,
                      struct token_list *out, struct error *error)
{
    return encode_at(tokenizer, text, size, TEXT_START, out, error);
}

bool tokenizer_encode_continuation(const struct tokenizer *tokenizer, const char *text, size_t size,
                                   struct token_list *out, struct error *error)
{
    return encode_at(tokenizer, text, size, TEXT_GENERATED, out, error);
}

bool tokenizer_encode_unframed(const struct tokenizer *tokenizer, const char *text, size_t size,
                               struct token_list *out, struct error *error)
{
    size_t first = out->count;
    if (!tokenizer_encode(tokenizer, text, size, out, error)) {
        return false;
    }

    const struct token_list *leading = &tokenizer->frame.before;
    if (leading->count == 0 || out->count - first < leading->count) {
        return true;
    }

    token_id *own = out->ids + first;
    if (memcmp(own, leading->ids, leading->count * sizeof *own) == 0) {
        out->count -= leading->count;
        memmove(own, own + leading->count, (out->count - first) * sizeof *own);
    }
    return true;
}

bool tokenizer_encode_framed(const struct tokenizer *tokenizer, const char *text, size_t size,
                             struct token_list *out, struct error *error)
{
    const struct token_frame *frame = &tokenizer->frame;
    size_t original_count = out->count;

    token_list_append(out, frame->before.ids, frame->before.count);
    if (!tokenizer_encode_unframed(tokenizer, text, size, out, error)) {
        out->count = original_count;
        return false;
    }
    token_list_append(out, frame->after.ids, frame->after.count);
    return true;
}

/* Empty for an unknown id. */
static struct piece look_up(const struct pieces *by_id, token_id id)
{
    if (id < 0 || (size_t)id >= by_id->count) {
        return (struct piece){"", 0};
    }
    return pieces_get(by_id, (size_t)id);
}

const char *tokenizer_token_bytes(const struct tokenizer *tokenizer, token_id id, size_t *size)
{
    struct piece piece = look_up(&tokenizer->generated_bytes, id);
    *size = piece.size;
    return piece.bytes;
}

const char *tokenizer_special_text(const struct tokenizer *tokenizer, token_id id, size_t *size)
{
    struct piece piece = look_up(&tokenizer->special_texts, id);
    *size = piece.size;
    return piece.bytes;
}

void tokenizer_decode(const struct tokenizer *tokenizer, const token_id *ids, size_t count,
                      struct buffer *out)
{
    struct scratch scratch = {0};
    for (size_t i = 0; i < count; i++) {
        struct piece spelling = look_up(&tokenizer->spellings, ids[i]);
        if (spelling.size > 0) {
            pieces_push(&scratch.text, spelling);
        }
    }

    run_decoder(tokenizer, &scratch);
    buffer_append(out, scratch.text.bytes.data, scratch.text.bytes.size);
    scratch_free(&scratch);
}
