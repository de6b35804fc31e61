#include "text/tokenizer/llama_class.h"

#include <string.h>

#include "base/json_check.h"

const char *llama_class_scheme(const json_t *config)
{
    if (!json_is_text(json_object_get(config, "tokenizer_class"), "LlamaTokenizer") &&
        !json_is_text(json_object_get(config, "tokenizer_class"), "LlamaTokenizerFast")) {
        return NULL;
    }
    if (json_is_false(json_object_get(config, "add_prefix_space"))) {
        return "never";
    }
    return json_is_true(json_object_get(config, "legacy")) ? "always" : "first";
}

/* `members` is the key under which a Sequence of such components lists them. */
static bool has_byte_level(const json_t *component, const char *members)
{
    const json_t *sequence = json_object_get(component, members);
    bool found = json_is_text(json_object_get(component, "type"), "ByteLevel");
    for (size_t i = 0; !found && i < json_array_size(sequence); i++) {
        found = has_byte_level(json_array_get(sequence, i), members);
    }
    return found;
}

json_t *llama_class_metaspace(const char *scheme)
{
    return json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", SPACE_MARK,
                     "prepend_scheme", scheme, "split", false);
}

json_t *llama_class_decoder(bool strips_space)
{
    json_t *steps = json_array();
    json_array_append_new(steps, json_pack("{ss s{ss} ss}", "type", "Replace", "pattern", "String",
                                           SPACE_MARK, "content", " "));
    json_array_append_new(steps, json_pack("{ss}", "type", "ByteFallback"));
    json_array_append_new(steps, json_pack("{ss}", "type", "Fuse"));
    if (strips_space) {
        json_array_append_new(steps, json_pack("{ss ss si si}", "type", "Strip", "content", " ",
                                               "start", 1, "stop", 0));
    }
    return json_pack("{ss so}", "type", "Sequence", "decoders", steps);
}

void llama_class_apply(json_t *root, const char *scheme)
{
    if (has_byte_level(json_object_get(root, "pre_tokenizer"), "pretokenizers") ||
        has_byte_level(json_object_get(root, "decoder"), "decoders")) {
        return;
    }

    json_object_del(root, "normalizer");
    json_object_set_new(root, "pre_tokenizer", llama_class_metaspace(scheme));
    json_object_set_new(root, "decoder", llama_class_decoder(strcmp(scheme, "never") != 0));
}
