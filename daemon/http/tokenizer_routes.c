/* A model's tokenizer, at the paths and in the forms of vLLM's server. */
#include "base/utf8.h"
#include "daemon/http/requested_model.h"
#include "daemon/http/route.h"
#include "job/models/models.h"
#include "text/tokenizer/token_json.h"

/* The model's first end-of-text token, spelled out; null if it has none. */
static json_t *spell_end_token(const struct job_models *files)
{
    const struct token_list *ends = &files->models[JOB_TARGET_MODEL].checkpoint->eos_ids;
    struct buffer text = {0};
    tokenizer_decode(files->tokenizer, ends->ids, ends->count > 0 ? 1 : 0, &text);

    json_t *spelled = text.size > 0 ? json_stringn(text.data, text.size) : NULL;
    buffer_free(&text);
    return spelled ? spelled : json_null();
}

static void describe_tokenizer(struct http_exchange *exchange)
{
    const struct served_model *model = requested_model(exchange, http_query(exchange, "model"));
    if (!model) {
        return;
    }

    const struct job_models *files = model->files;
    json_t *info = json_pack("{so}", "eos_token", spell_end_token(files));
    json_object_update_new(info, json_deep_copy(files->tokenizer_config.named_tokens));
    json_object_set_new(info, "chat_template",
                        files->chat_template
                            ? json_string(chat_template_source(files->chat_template))
                            : json_null());
    http_answer_json(exchange, info);
}

static json_t *tokenize(const struct job_models *files, json_t *body, struct error *error)
{
    const char *text = NULL;
    size_t size = 0;
    int adds_frame = true;
    json_error_t flaw;
    if (json_unpack_ex(body, &flaw, 0, "{s:s% s?b !}", "prompt", &text, &size, "add_special_tokens",
                       &adds_frame) != 0) {
        error_set(error, ERROR_BAD_INPUT,
                  "expected the text \"prompt\", and perhaps \"add_special_tokens\": %s",
                  flaw.text);
        return NULL;
    }

    struct token_list tokens = {0};
    bool ok = adds_frame ? tokenizer_encode_framed(files->tokenizer, text, size, &tokens, error)
                         : tokenizer_encode(files->tokenizer, text, size, &tokens, error);

    json_t *ids = json_array();
    for (size_t i = 0; i < tokens.count; i++) {
        json_array_append_new(ids, json_integer(tokens.ids[i]));
    }

    json_t *answer =
        ok ? json_pack("{sO sI sI}", "tokens", ids, "count", (json_int_t)tokens.count,
                       "max_model_len",
                       (json_int_t)files->models[JOB_TARGET_MODEL].shape.context_length)
           : NULL;
    json_decref(ids);
    token_list_free(&tokens);
    return answer;
}

static json_t *detokenize(const struct job_models *files, json_t *body, struct error *error)
{
    json_t *ids = NULL;
    json_error_t flaw;
    if (json_unpack_ex(body, &flaw, 0, "{s:o !}", "tokens", &ids) != 0) {
        error_set(error, ERROR_BAD_INPUT, "expected the list \"tokens\": %s", flaw.text);
        return NULL;
    }

    struct buffer bytes = {0};
    struct buffer text = {0};
    json_t *answer = NULL;
    if (token_json_decode(files->tokenizer, ids, &bytes, error)) {
        utf8_append_repaired(&text, buffer_string(&bytes), bytes.size);
        answer = json_pack("{ss%}", "prompt", buffer_string(&text), text.size);
    }

    buffer_free(&text);
    buffer_free(&bytes);
    return answer;
}

typedef json_t *convert_function(const struct job_models *files, json_t *body, struct error *error);

static void answer_with(struct http_exchange *exchange, convert_function *convert)
{
    json_t *body = http_body_object(exchange, JSON_ALLOW_NUL);
    const struct served_model *model = body ? requested_model_of_body(exchange, body) : NULL;

    if (model) {
        struct error error;
        json_object_del(body, "model");
        json_t *answer = convert(model->files, body, &error);
        if (answer) {
            http_answer_json(exchange, answer);
        } else {
            http_fail(exchange, &error);
        }
    }
    json_decref(body);
}

static void answer_tokenize(struct http_exchange *exchange)
{
    answer_with(exchange, tokenize);
}

static void answer_detokenize(struct http_exchange *exchange)
{
    answer_with(exchange, detokenize);
}

enum {
    BODY_LIMIT_BYTES = 1 << 20 /* as JSON values, its ids take many times that */
};

const struct http_route route_tokenizer_info = {"GET", "/tokenizer_info",
                                                .answer = describe_tokenizer};
const struct http_route route_tokenize = {"POST", "/tokenize", .body_limit_bytes = BODY_LIMIT_BYTES,
                                          .answer = answer_tokenize};
const struct http_route route_detokenize = {
    "POST", "/detokenize", .body_limit_bytes = BODY_LIMIT_BYTES, .answer = answer_detokenize};
