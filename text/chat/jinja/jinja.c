#include "text/chat/jinja/jinja.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "text/chat/jinja/evaluator.h"
#include "text/chat/jinja/statements.h"

struct jinja_template {
    struct jinja_pass compilation; /* holds the tree */
    const struct statement *body;
};

struct compiling {
    struct jinja_span source;
    struct jinja_template *template;
};

struct rendering {
    const struct jinja_template *template;
    const json_t *variables;
    struct buffer *out;
};

static void compile(struct jinja_pass *pass, void *context)
{
    struct compiling *compiling = context;
    compiling->template->body = parser_read_template(pass, lexer_read(pass, compiling->source));
}

struct jinja_template *jinja_compile(const char *source, size_t size, struct error *error)
{
    if (size > JINJA_SOURCE_LIMIT_BYTES) {
        error_set(error, ERROR_BAD_INPUT, "the template is larger than %d bytes",
                  JINJA_SOURCE_LIMIT_BYTES);
        return NULL;
    }

    struct jinja_template *template = memory_allocate(1, sizeof *template);
    template->compilation.error = error;
    struct compiling compiling = {{source, size}, template};
    if (!pass_run(&template->compilation, compile, &compiling)) {
        jinja_free(template);
        return NULL;
    }
    return template;
}

void jinja_free(struct jinja_template *template)
{
    if (template != NULL) {
        pass_release(&template->compilation);
        free(template);
    }
}

static void render(struct jinja_pass *pass, void *context)
{
    struct rendering *rendering = context;
    struct value variables = value_from_json(pass, rendering->variables);
    struct scope scope = {.pass = pass, .variables = *variables.dict};
    struct jinja_span text = evaluator_render(&scope, rendering->template->body);
    buffer_append(rendering->out, text.bytes, text.size);
}

enum jinja_outcome jinja_render(const struct jinja_template *template, const json_t *variables,
                                struct buffer *out, struct error *error)
{
    assert(json_is_object(variables));

    struct jinja_pass pass = {.error = error};
    struct rendering rendering = {template, variables, out};
    bool is_rendered = pass_run(&pass, render, &rendering);
    pass_release(&pass);

    if (is_rendered) {
        return JINJA_RENDERED;
    }
    return pass.raised ? JINJA_RAISED : JINJA_FAILED;
}
