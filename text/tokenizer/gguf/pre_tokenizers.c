#include "text/tokenizer/gguf/pre_tokenizers.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEADER "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* GPT-4's, which Llama 3 took over. */
static const char gpt4[] =
    CONTRACTION "|" LEADER "\\p{L}+|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" SPACES;

static const char qwen2[] =
    CONTRACTION "|" LEADER "\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" SPACES;

static const char qwen35[] =
    CONTRACTION "|" LEADER "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" SPACES;

static const char tekken[] = LEADER UPPER "*" LOWER "+|" LEADER UPPER "+" LOWER "*|"
                                          "\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|" SPACES;

static const char gpt4o[] =
    LEADER UPPER "*" LOWER "+" CONTRACTION "?|" LEADER UPPER "+" LOWER "*" CONTRACTION "?|"
                 "\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|" SPACES;

static const char deepseek_numbers[] = "\\p{N}{1,3}";
static const char deepseek_cjk[] = "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+";
static const char deepseek_words[] =
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|"
    "[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\\r\\n]*|" SPACES;

/* The converter chooses a name by the ids of one sample text, in which Granite's words happen to be
 * Refact's. */
static const struct gguf_pre_tokenizer registry[] = {
    {"dbrx", .patterns = {gpt4}},
    {"deepseek-r1-qwen", .patterns = {qwen2}, .composes = true},
    {"deepseek-v3", .patterns = {deepseek_numbers, deepseek_cjk, deepseek_words}},
    {"glm4", .patterns = {gpt4}, .ignores_merges = true},
    {"gpt-2", .patterns = {NULL}},
    {"gpt-4o", .patterns = {gpt4o}, .ignores_merges = true},
    {"lfm2", .patterns = {gpt4}, .ignores_merges = true, .adds_bos = true},
    {"llama-bpe", .patterns = {gpt4}, .ignores_merges = true, .adds_bos = true},
    {"llama-v3", .patterns = {gpt4}, .ignores_merges = true, .adds_bos = true},
    {"llama3", .patterns = {gpt4}, .ignores_merges = true, .adds_bos = true},
    {"mpt", .composes = true},
    {"olmo", .composes = true},
    {"pixtral", .patterns = {tekken}, .ignores_merges = true, .adds_bos = true},
    {"qwen2", .patterns = {qwen2}, .composes = true},
    {"qwen35", .patterns = {qwen35}, .composes = true},
    {"refact", .architecture = "granite"},
    {"refact", .architecture = "granitemoe"},
    {"refact", .splits_digits = true},
    {"smaug-bpe", .patterns = {gpt4}, .ignores_merges = true},
    {"smollm", .splits_digits = true},
    {"starcoder", .splits_digits = true},
    {"tekken", .patterns = {tekken}, .ignores_merges = true, .adds_bos = true},
};

const struct gguf_pre_tokenizer *gguf_pre_tokenizer_find(const char *name, const char *architecture,
                                                         struct error *error)
{
    if (name[0] == '\0') {
        error_set(error, ERROR_BAD_INPUT,
                  "the file does not name its pre-tokenizer; convert the model again with a newer "
                  "llama.cpp");
        return NULL;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        const char *only = registry[i].architecture;
        if (strcmp(name, registry[i].name) == 0 &&
            (only == NULL || strcmp(architecture, only) == 0)) {
            return &registry[i];
        }
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        if (registry[i].architecture == NULL) {
            buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", registry[i].name);
        }
    }
    error_set(error, ERROR_BAD_INPUT,
              "the pre-tokenizer \"%.100s\" is not supported; Sheaf knows %s", name, known.data);
    buffer_free(&known);
    return NULL;
}

json_t *gguf_pre_tokenizer_describe(const struct gguf_pre_tokenizer *pre)
{
    json_t *steps = json_array();
    if (pre->splits_digits) {
        json_array_append_new(steps,
                              json_pack("{ss sb}", "type", "Digits", "individual_digits", true));
    }
    for (size_t i = 0; i < GGUF_MAX_PATTERNS && pre->patterns[i] != NULL; i++) {
        json_array_append_new(steps, json_pack("{ss s{ss} ss}", "type", "Split", "pattern", "Regex",
                                               pre->patterns[i], "behavior", "Isolated"));
    }
    json_array_append_new(steps, json_pack("{ss sb sb}", "type", "ByteLevel", "add_prefix_space",
                                           false, "use_regex", pre->patterns[0] == NULL));
    return json_pack("{ss so}", "type", "Sequence", "pretokenizers", steps);
}
