#include "job/models/text_source.h"

#include "text/chat/chat_template.h"

static void swap(json_t **a, json_t **b)
{
    json_t *kept = *a;
    *a = *b;
    *b = kept;
}

static bool lay_over(const struct adapter *adapter, struct text_source *source, struct error *error)
{
    struct checkpoint files = {
        .name = adapter->name,
        .folder = adapter->folder,
        .tokenizer_path = adapter->tokenizer_path,
    };
    struct tokenizer_config own;
    bool ok = tokenizer_config_read(&files, &own, error);

    if (ok && adapter->tokenizer_path) {
        source->of_tokenizer = files;
    }
    if (ok && adapter->has_tokenizer_config) {
        json_object_update(source->config.named_tokens, own.named_tokens);
        swap(&source->config.added_tokens, &own.added_tokens);
    }
    if (ok && chat_template_exists(&files, &own)) {
        source->of_template = files;
        source->has_adapters_template = true;
        source->config.chat_template_file = own.chat_template_file;
        swap(&source->config.chat_template, &own.chat_template);
    }

    tokenizer_config_free(&own);
    return ok || error_prefix(error, "loading the adapter %s", adapter->name);
}

bool text_source_find(const struct checkpoint *model, const struct adapter *adapter,
                      struct text_source *out, struct error *error)
{
    *out = (struct text_source){.of_tokenizer = *model, .of_template = *model};
    return tokenizer_config_read(model, &out->config, error) &&
           (!adapter || lay_over(adapter, out, error));
}
