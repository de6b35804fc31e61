#include "text/tokenizer/gguf/vocabulary.h"

#include <string.h>

#include "base/json_check.h"
#include "base/memory.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/gguf/pre_tokenizers.h"
#include "text/tokenizer/gguf/scores.h"
#include "text/tokenizer/gguf/tokens.h"
#include "text/tokenizer/llama_class.h"

/* Steps of a normalizer that Sheaf lacks. */
static const char *const unsupported_keys[] = {
    GGUF_KEY("normalizer.lowercase"),
    GGUF_KEY("normalizer.strip_accents"),
    GGUF_KEY("precompiled_charsmap"),
    GGUF_KEY("remove_extra_whitespaces"),
};

/* A tokenizer.json in the making. */
struct conversion {
    const json_t *metadata;
    struct gguf_tokens tokens;
    json_t *named_tokens;

    json_t *root;
    json_t *model;       /* in the root */
    json_t *normalizers; /* likewise */

    enum gguf_alphabet alphabet;
    bool composes;
    bool adds_bos;
    struct error *error;
};

/* "" unless the key holds a string. */
static const char *text_of(const json_t *metadata, const char *key)
{
    const char *text = json_string_value(json_object_get(metadata, key));
    return text != NULL ? text : "";
}

static bool describe_byte_level(struct conversion *conversion)
{
    const char *name = text_of(conversion->metadata, GGUF_KEY("pre"));
    const char *architecture = text_of(conversion->metadata, GGUF_ARCHITECTURE_KEY);
    const struct gguf_pre_tokenizer *pre =
        gguf_pre_tokenizer_find(name, architecture, conversion->error);
    if (pre == NULL) {
        return error_prefix(conversion->error, GGUF_KEY("pre"));
    }
    if (json_is_true(json_object_get(conversion->metadata, GGUF_KEY("add_space_prefix")))) {
        return error_set(conversion->error, ERROR_BAD_INPUT,
                         GGUF_KEY("add_space_prefix") " is not supported with \"%s\"", name);
    }

    conversion->alphabet = GGUF_BYTE_LEVEL;
    conversion->composes = pre->composes;
    conversion->adds_bos = pre->adds_bos;
    json_object_set_new(conversion->model, "ignore_merges", json_boolean(pre->ignores_merges));
    json_object_set_new(conversion->root, "pre_tokenizer", gguf_pre_tokenizer_describe(pre));
    json_object_set_new(conversion->root, "decoder", json_pack("{ss}", "type", "ByteLevel"));
    return true;
}

static void add_normalizer(struct conversion *conversion, json_t *step)
{
    json_array_append_new(conversion->normalizers, step);
}

/* Spaces become marks, a whole text is one word, and other characters fall back on their bytes. */
static bool describe_sentencepiece(struct conversion *conversion, bool prepends)
{
    const json_t *metadata = conversion->metadata;
    struct piece scheme = {0};
    if (!field_flag(metadata, GGUF_KEY("add_space_prefix"), &prepends, conversion->error) ||
        !field_text(metadata, GGUF_KEY("metaspace.prepend_scheme"), &scheme, conversion->error)) {
        return false;
    }

    if (prepends && scheme.bytes != NULL) {
        prepends = strcmp(scheme.bytes, "never") != 0;
        json_object_set_new(conversion->root, "pre_tokenizer", llama_class_metaspace(scheme.bytes));
    } else if (prepends) {
        add_normalizer(conversion, json_pack("{ss ss}", "type", "Prepend", "prepend", SPACE_MARK));
    }
    add_normalizer(conversion, json_pack("{ss s{ss} ss}", "type", "Replace", "pattern", "String",
                                         " ", "content", SPACE_MARK));
    json_object_set_new(conversion->root, "decoder", llama_class_decoder(prepends));

    json_t *unknown = json_object_get(conversion->named_tokens, "unk_token");
    json_object_update_new(conversion->model, json_pack("{sb sb sO?}", "byte_fallback", true,
                                                        "fuse_unk", true, "unk_token", unknown));

    conversion->adds_bos = true;
    conversion->alphabet = prepends ? GGUF_PREPENDED_MARKS : GGUF_MARKS;
    return true;
}

static bool describe_model(struct conversion *conversion)
{
    const json_t *metadata = conversion->metadata;
    const char *model = text_of(metadata, GGUF_KEY("model"));
    if (model[0] == '\0') {
        return error_set(conversion->error, ERROR_BAD_INPUT,
                         GGUF_KEY("model") " must name the kind of tokenizer");
    }

    if (strcmp(model, "llama") == 0) {
        return describe_sentencepiece(conversion, true);
    }
    if (strcmp(model, "gemma4") == 0 ||
        json_is_text(json_object_get(metadata, GGUF_KEY("pre")), "gemma4")) {
        return describe_sentencepiece(conversion, false);
    }
    if (strcmp(model, "gpt2") == 0) {
        return describe_byte_level(conversion);
    }
    return error_set(conversion->error, ERROR_BAD_INPUT,
                     "%s: \"%.100s\" is not supported; Sheaf knows gemma4, gpt2 and llama",
                     GGUF_KEY("model"), model);
}

static bool finish_normalizer(struct conversion *conversion)
{
    for (size_t i = 0; i < ARRAY_LENGTH(unsupported_keys); i++) {
        const json_t *value = json_object_get(conversion->metadata, unsupported_keys[i]);
        if (value != NULL && !json_is_false(value)) {
            return error_set(conversion->error, ERROR_BAD_INPUT, "%s is not supported",
                             unsupported_keys[i]);
        }
    }

    bool ok = field_flag(conversion->metadata, GGUF_KEY("normalizer.nfc"), &conversion->composes,
                         conversion->error);
    if (conversion->composes) {
        add_normalizer(conversion, json_pack("{ss}", "type", "NFC"));
    }
    return ok;
}

static bool add_tokens_and_merges(struct conversion *conversion)
{
    json_t *vocab = json_object();
    json_t *added = json_array();
    json_object_set_new(conversion->model, "vocab", vocab);
    json_object_set_new(conversion->root, "added_tokens", added);
    if (!gguf_tokens_list(&conversion->tokens, conversion->alphabet, vocab, added,
                          conversion->error)) {
        return false;
    }

    json_t *merges = json_incref(json_object_get(conversion->metadata, GGUF_KEY("merges")));
    if (merges == NULL &&
        json_is_text(json_object_get(conversion->metadata, GGUF_KEY("model")), "llama")) {
        merges = gguf_scores_to_merges(&conversion->tokens, vocab, conversion->error);
    } else if (merges == NULL) {
        error_set(conversion->error, ERROR_BAD_INPUT, GGUF_KEY("merges") " is missing");
    }
    return merges != NULL && json_object_set_new(conversion->model, "merges", merges) == 0;
}

/* Appends the token of `id_key` to a TemplateProcessing, if the file or else `adds` asks for it. */
static bool add_frame_token(struct conversion *conversion, json_t *processor, const char *flag_key,
                            const char *id_key, bool adds)
{
    if (!field_flag(conversion->metadata, flag_key, &adds, conversion->error)) {
        return false;
    }
    if (!adds) {
        return true;
    }

    json_t *id = json_object_get(conversion->metadata, id_key);
    if (gguf_tokens_is_no_id(id)) {
        return error_set(conversion->error, ERROR_BAD_INPUT, "%s is missing, and prompts need it",
                         id_key);
    }
    json_object_set_new(json_object_get(processor, "special_tokens"), id_key,
                        json_pack("{s[O]}", "ids", id));
    json_array_append_new(json_object_get(processor, "single"),
                          json_pack("{s{ss}}", "SpecialToken", "id", id_key));
    return true;
}

static bool add_frame(struct conversion *conversion)
{
    json_t *processor =
        json_pack("{ss s[] s{}}", "type", "TemplateProcessing", "single", "special_tokens");
    json_object_set_new(conversion->root, "post_processor", processor);

    if (!add_frame_token(conversion, processor, GGUF_KEY("add_bos_token"), GGUF_KEY("bos_token_id"),
                         conversion->adds_bos)) {
        return false;
    }
    json_array_append_new(json_object_get(processor, "single"), json_pack("{s{}}", "Sequence"));
    return add_frame_token(conversion, processor, GGUF_KEY("add_eos_token"),
                           GGUF_KEY("eos_token_id"), false);
}

json_t *gguf_vocabulary_document(const json_t *metadata, struct error *error)
{
    struct conversion conversion = {
        .metadata = metadata,
        .model = json_pack("{ss}", "type", "BPE"),
        .normalizers = json_array(),
        .error = error,
    };
    conversion.root = json_pack("{so s{ss so}}", "model", conversion.model, "normalizer", "type",
                                "Sequence", "normalizers", conversion.normalizers);

    if (gguf_tokens_read(metadata, &conversion.tokens, error)) {
        conversion.named_tokens = gguf_tokens_named(&conversion.tokens, error);
    }
    bool ok = conversion.named_tokens != NULL && describe_model(&conversion) &&
              finish_normalizer(&conversion) && add_tokens_and_merges(&conversion) &&
              add_frame(&conversion);

    json_decref(conversion.named_tokens);
    if (!ok) {
        json_decref(conversion.root);
        return NULL;
    }
    return conversion.root;
}
