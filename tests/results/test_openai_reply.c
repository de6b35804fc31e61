/* One request's body becomes rows, and their results one body, with no file between. */
#include <string.h>

#include "base/json.h"
#include "job/prompts/prompts.h"
#include "results/export/openai/reply.h"
#include "tests/support/test.h"

struct exchange {
    struct job_spec *spec;
    struct buffer body;
    struct prompt_request request;
    struct prompt_reader *reader;
    struct openai_reply reply;
};

static void open_exchange(struct exchange *exchange, const char *url, const char *body)
{
    *exchange = (struct exchange){.spec = job_spec_create(), .reply = {.id = {"7"}, .created = 9}};
    buffer_append_string(&exchange->body, body);
    exchange->request = (struct prompt_request){.id = "q", .url = url, .body = &exchange->body};

    struct error error;
    exchange->reader = prompt_reader_open_request(exchange->spec, &exchange->request, &error);
    test_require(exchange->reader != NULL, &error);
}

static void close_exchange(struct exchange *exchange)
{
    openai_reply_free(&exchange->reply);
    prompt_reader_close(exchange->reader);
    buffer_free(&exchange->body);
    job_spec_free(exchange->spec);
}

static const Sheaf__Row *next_row(struct exchange *exchange)
{
    struct error error;
    const Sheaf__Row *row = NULL;
    test_require(prompt_reader_next(exchange->reader, &row, &error), &error);
    return row;
}

static ProtobufCBinaryData bytes_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

static Sheaf__Result result_for(const Sheaf__Row *row, const char *text)
{
    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.index = row->index;
    result.has_text = true;
    result.text = bytes_of(text);
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    result.prompt_tokens = 3;
    result.completion_tokens = 1;
    return result;
}

static void add_result(struct exchange *exchange, const Sheaf__Row *row,
                       const Sheaf__Result *result)
{
    Sheaf__SealedModel model = SHEAF__SEALED_MODEL__INIT;
    model.name = "m";
    Sheaf__Seal seal = SHEAF__SEAL__INIT;
    seal.n_models = 1;
    seal.models = &(Sheaf__SealedModel *){&model};
    openai_reply_add(&exchange->reply, &seal, row, result, 1);
}

static void require_reply(const struct exchange *exchange, int status, const char *part)
{
    struct buffer body = {0};
    openai_reply_append_body(&body, &exchange->reply);
    assert_int_equal(openai_reply_status(&exchange->reply), status);
    test_require_contains(body.data, part);

    struct error error;
    json_t *parsed = json_parse_object(body.data, body.size, JSON_REJECT_DUPLICATES, &error);
    test_require(parsed != NULL, &error);
    json_decref(parsed);
    buffer_free(&body);
}

static void a_list_of_prompts_gets_one_body(void **state)
{
    (void)state;
    struct exchange exchange;
    open_exchange(&exchange, "/v1/completions", "{\n  \"prompt\": [\"a\", [1, 2]]\n}\n");

    const Sheaf__Row *row = next_row(&exchange);
    assert_string_equal(row->id, "q");
    assert_memory_equal(row->prompt.data, "a", 1);
    Sheaf__Result result = result_for(row, "x");
    add_result(&exchange, row, &result);

    row = next_row(&exchange);
    assert_string_equal(row->id, "q[1]");
    assert_false(row->has_prompt);
    assert_int_equal(row->n_prompt_token_ids, 2);
    result = result_for(row, "y");
    add_result(&exchange, row, &result);
    assert_null(next_row(&exchange));

    require_reply(&exchange, 200,
                  "{\"id\":\"cmpl-7\",\"object\":\"text_completion\",\"created\":9,");
    require_reply(&exchange, 200, "},{\"index\":1,\"text\":\"y\",");
    require_reply(&exchange, 200, "\"prompt_tokens\":6,\"completion_tokens\":2,\"total_tokens\":8");
    close_exchange(&exchange);
}

static void a_bad_body_is_one_bad_row(void **state)
{
    (void)state;
    static const char *const bodies[] = {"", "[]", "{\"prompt\":", "{\"prompt\":[\"a\",{}]}",
                                         "{\"prompt\":\"a\",\"prompt\":\"b\"}"};
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        struct exchange exchange;
        open_exchange(&exchange, "/v1/completions", bodies[i]);

        const Sheaf__Row *row = next_row(&exchange);
        Sheaf__Result result = SHEAF__RESULT__INIT;
        result.error = row->error;
        assert_non_null(row->error);
        add_result(&exchange, row, &result);
        assert_null(next_row(&exchange));

        require_reply(&exchange, 400, "\"code\":\"bad_row\"");
        close_exchange(&exchange);
    }
}

static void tokens_with_one_text_keep_their_own_numbers(void **state)
{
    (void)state;
    struct exchange exchange;
    open_exchange(&exchange, "/v1/completions", "{\"prompt\":\"a\",\"logprobs\":1}");
    const Sheaf__Row *row = next_row(&exchange);

    ProtobufCBinaryData empty = bytes_of("");
    Sheaf__Alternatives top = SHEAF__ALTERNATIVES__INIT;
    top.n_ids = top.n_texts = top.n_logprobs = 1;
    top.ids = &(int32_t){4};
    top.texts = &empty;
    top.logprobs = &(float){-0.5F};

    Sheaf__Result result = result_for(row, "");
    result.n_token_ids = result.n_token_texts = result.n_token_logprobs = result.n_top_logprobs = 1;
    result.token_ids = &(int32_t){5};
    result.token_texts = &empty;
    result.token_logprobs = &(float){-2.5F};
    result.top_logprobs = &(Sheaf__Alternatives *){&top};
    add_result(&exchange, row, &result);

    require_reply(&exchange, 200, "\"top_logprobs\":[{\"token_id:4\":-0.5,\"\":-2.5}]");
    close_exchange(&exchange);
}

/* Their rows' hashes are stored, so reading the file again must give the same rows. */
static void a_job_of_version_1_reads_requests_as_it_did(void **state)
{
    (void)state;
    static const struct {
        const char *url;
        const char *body;
        const char *settings_json;
        const char *code;
    } cases[] = {
        {"/v1/completions", "{\"prompt\":\"a\",\"echo\":true,\"logprobs\":1}",
         "{\"max_tokens\":16,\"logprobs\":1,\"prompt_logprobs\":true}", ""},
        {"/v1/completions", "{\"prompt\":\"a\",\"top_k\":-1}", "{\"max_tokens\":16,\"top_k\":-1}",
         "bad_setting"},
        {"/v1/completions", "{\"prompt\":[\"a\",\"b\"]}", "{\"max_tokens\":16}", "bad_row"},
        {"/v1/responses", "{\"input\":\"a\"}", "", "bad_row"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct exchange exchange;
        open_exchange(&exchange, cases[i].url, cases[i].body);
        exchange.spec->is_version_1 = true;

        const Sheaf__Row *row = next_row(&exchange);
        assert_string_equal(row->settings_json ? row->settings_json : "", cases[i].settings_json);
        assert_string_equal(row->error ? row->error->code : "", cases[i].code);
        assert_null(next_row(&exchange));
        close_exchange(&exchange);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_of_prompts_gets_one_body),
        cmocka_unit_test(a_bad_body_is_one_bad_row),
        cmocka_unit_test(tokens_with_one_text_keep_their_own_numbers),
        cmocka_unit_test(a_job_of_version_1_reads_requests_as_it_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
