/* Python's format(value, spec), for specs of this form:
 *
 *     [[fill]align][sign][0][width][grouping][.precision][type]
 *
 * The type is one of s, d, b, o, x, X, e, E, f, F, g, G and %. */
#pragma once

#include "text/chat/jinja/value.h"

struct jinja_span format_spec_apply(struct jinja_pass *pass, struct value value,
                                    struct jinja_span spec);
