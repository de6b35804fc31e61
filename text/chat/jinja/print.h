/* Values as text, exactly as Python's str() and json.dumps() write them. */
#pragma once

#include "text/chat/jinja/value.h"

struct span print_to_span(struct pass *pass, struct value value);

struct print_json_style {
    bool is_ascii;
    bool is_sorted;
    bool is_indented;
    struct span indent;
    struct span comma;
    struct span colon;
};

struct span print_to_json(struct pass *pass, struct value value,
                          const struct print_json_style *style);
