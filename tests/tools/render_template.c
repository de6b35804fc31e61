/* Renders templates for the Python tests. Each line of the input is
 * {"template": TEXT, "variables": OBJECT}, and is answered by a line [OUTCOME, TEXT OR MESSAGE]. */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "text/chat/jinja/jinja.h"

static void answer(const json_t *request)
{
    static const char *const outcomes[] = {
        [JINJA_RENDERED] = "rendered", [JINJA_RAISED] = "raised", [JINJA_FAILED] = "failed"};

    struct error error = {0};
    const json_t *source = json_object_get(request, "template");
    struct jinja_template *template =
        jinja_compile(json_string_value(source), json_string_length(source), &error);

    struct buffer text = {0};
    const char *outcome = "refused";
    if (template != NULL) {
        const json_t *variables = json_object_get(request, "variables");
        outcome = outcomes[jinja_render(template, variables, &text, &error)];
    }
    buffer_append_string(&text, error.message);

    struct buffer quoted = {0};
    json_append_string(&quoted, buffer_string(&text), text.size);
    printf("[\"%s\", %s]\n", outcome, buffer_string(&quoted));

    buffer_free(&quoted);
    buffer_free(&text);
    jinja_free(template);
}

int main(void)
{
    json_t *request = NULL;
    while ((request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL)) != NULL) {
        answer(request);
        json_decref(request);
    }
    return feof(stdin) ? EXIT_SUCCESS : EXIT_FAILURE;
}
