#include "job/models/adapter_text.h"

#include <string.h>

#include "job/models/text_source.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

/* This shows what a tokenizer puts around a text. Its other rules are not compared, since
 * transformers rewrites them as it saves a tokenizer. */
static const char sample[] = "a";

struct opened_text {
    struct text_source source;
    struct tokenizer *tokenizer;
    struct token_list sample_ids;
};

static bool open_text(const struct checkpoint *model, const struct adapter *adapter,
                      struct opened_text *out, struct error *error)
{
    if (text_source_find(model, adapter, &out->source, error)) {
        out->tokenizer = tokenizer_open(&out->source.of_tokenizer, &out->source.config, error);
    }
    return out->tokenizer &&
           tokenizer_encode_framed(out->tokenizer, sample, strlen(sample), &out->sample_ids, error);
}

static void close_text(struct opened_text *text)
{
    token_list_free(&text->sample_ids);
    tokenizer_free(text->tokenizer);
    tokenizer_config_free(&text->source.config);
}

/* How a token is written, be it special or not. */
static const char *spell(const struct tokenizer *tokenizer, token_id id, size_t *size)
{
    const char *text = tokenizer_special_text(tokenizer, id, size);
    return *size > 0 ? text : tokenizer_token_bytes(tokenizer, id, size);
}

static bool are_spelled_alike(const struct tokenizer *a, const struct tokenizer *b, token_id id)
{
    size_t a_size = 0;
    size_t b_size = 0;
    const char *of_a = spell(a, id, &a_size);
    const char *of_b = spell(b, id, &b_size);
    return a_size == b_size && memcmp(of_a, of_b, a_size) == 0;
}

/* An adapter may give a meaning to an id that is no text to the job: a new one, or a reserved
 * special token. Any other change would garble the rows that do not have this adapter. */
static bool compare_tokens(const struct tokenizer *job, const struct tokenizer *own, bool *differs,
                           struct error *error)
{
    for (token_id id = 0; (size_t)id < tokenizer_size(own); id++) {
        if (are_spelled_alike(job, own, id)) {
            continue;
        }

        size_t text_size = 0;
        tokenizer_token_bytes(job, id, &text_size);
        if (text_size > 0) {
            return error_set(error, ERROR_BAD_INPUT,
                             "its tokenizer gives the id %d to another token than the job's does; "
                             "an adapter may add tokens, but not replace those of text",
                             id);
        }
        *differs = true;
    }
    return true;
}

static bool has_same_token(const struct opened_text *a, const struct opened_text *b,
                           const char *name)
{
    const json_t *of_a = json_object_get(a->source.config.named_tokens, name);
    const json_t *of_b = json_object_get(b->source.config.named_tokens, name);
    return of_a == of_b || json_equal(of_a, of_b);
}

static bool has_same_tokenizer(const struct opened_text *a, const struct opened_text *b)
{
    size_t count = a->sample_ids.count;
    return count == b->sample_ids.count &&
           memcmp(a->sample_ids.ids, b->sample_ids.ids, count * sizeof(token_id)) == 0 &&
           has_same_token(a, b, "bos_token") && has_same_token(a, b, "eos_token");
}

/* One that cannot be used differs from one that can. */
static bool has_same_template(const struct text_source *a, const struct text_source *b)
{
    struct error ignored;
    struct chat_template *of_a = chat_template_load(&a->of_template, &a->config, &ignored);
    struct chat_template *of_b = chat_template_load(&b->of_template, &b->config, &ignored);
    bool is_same = of_a && of_b && chat_template_equal(of_a, of_b);
    chat_template_free(of_b);
    chat_template_free(of_a);
    return is_same;
}

bool adapter_text_compare(const struct checkpoint *model, const struct adapter *followed,
                          const struct adapter *adapter, Sheaf__SealedModel *entry,
                          struct error *error)
{
    struct opened_text job = {0};
    struct opened_text own = {0};
    bool has_tokenizer = adapter->tokenizer_path || adapter->has_tokenizer_config;
    bool adds_tokens = false;

    bool ok = has_tokenizer ? open_text(model, followed, &job, error) &&
                                  open_text(model, adapter, &own, error) &&
                                  compare_tokens(job.tokenizer, own.tokenizer, &adds_tokens, error)
                            : text_source_find(model, followed, &job.source, error) &&
                                  text_source_find(model, adapter, &own.source, error);

    if (ok && has_tokenizer && (adds_tokens || !has_same_tokenizer(&job, &own))) {
        entry->has_tokenizer_differs = entry->tokenizer_differs = true;
    }
    if (ok && own.source.has_adapters_template && !has_same_template(&job.source, &own.source)) {
        entry->has_template_differs = entry->template_differs = true;
    }

    close_text(&own);
    close_text(&job);
    return ok || error_prefix(error, "the adapter %s", adapter->name);
}
