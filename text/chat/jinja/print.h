/* Values as text, exactly as Python's str(), repr() and json.dumps() write them. */
#pragma once

#include "text/chat/jinja/value.h"

struct jinja_span print_to_span(struct jinja_pass *pass, struct value value);
struct jinja_span print_to_repr(struct jinja_pass *pass, struct value value);

struct print_json_style {
    bool is_ascii;
    bool is_sorted;
    bool is_indented;
    struct jinja_span indent;
    struct jinja_span comma;
    struct jinja_span colon;
};

struct jinja_span print_to_json(struct jinja_pass *pass, struct value value,
                                const struct print_json_style *style);
