#include "text/chat/jinja/markup.h"

#include <limits.h>

#include "text/chat/jinja/print.h"

static const char *const entities[UCHAR_MAX + 1] = {
    ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['\''] = "&#39;", ['"'] = "&#34;",
};

struct value markup_mark(struct jinja_pass *pass, struct value value)
{
    struct value marked = value_string(print_to_span(pass, value));
    marked.is_markup = true;
    return marked;
}

struct value markup_escape(struct jinja_pass *pass, struct value value)
{
    if (value.is_markup) {
        return value;
    }

    struct jinja_span text = print_to_span(pass, value);
    pass_spend_bytes(pass, text.size);

    struct composer out = {.pass = pass};
    size_t copied = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *entity = entities[(unsigned char)text.bytes[i]];
        if (entity != NULL) {
            composer_add(&out, span_part(text, copied, i));
            composer_add_string(&out, entity);
            copied = i + 1;
        }
    }
    composer_add(&out, span_after(text, copied));
    return markup_mark(pass, value_string(composer_span(&out)));
}
