/* The input is a chat template, which is rendered for one conversation. */
#include "text/chat/jinja/jinja.h"

#include <string.h>

#include "base/json.h"
#include "base/utf8.h"
#include "tests/fuzz/support/harness.h"

static const char conversation[] =
    "{\"messages\": [{\"role\": \"system\", \"content\": \" Be brief. \"},"
    "  {\"role\": \"user\", \"content\": \"Caf\\u00e9 \\ud83d\\ude00\\n\\u0000?\"},"
    "  {\"role\": \"assistant\", \"content\": \"\", \"calls\": [{\"a\": [1, -2.5, null]}]}],"
    " \"add_generation_prompt\": true, \"tools\": null, \"eos_token\": \"</s>\"}";

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    struct jinja_template *template = jinja_compile(bytes, size, error);
    if (!template) {
        return false;
    }

    json_t *variables = json_parse(conversation, strlen(conversation), JSON_ALLOW_NUL, error);
    fuzz_require(variables, error);

    struct buffer text = {0};
    bool rendered = jinja_render(template, variables, &text, error) == JINJA_RENDERED;
    assert(rendered || text.size == 0);
    assert(utf8_valid_prefix(buffer_string(&text), text.size) == text.size);
    if (!rendered) {
        /* What a template raises may be empty. */
        error_prefix(error, "rendering");
    }

    buffer_free(&text);
    json_decref(variables);
    jinja_free(template);
    return rendered;
}
