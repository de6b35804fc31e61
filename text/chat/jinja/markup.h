/* Strings that are marked as safe HTML. No template escapes its output here, but such a string
 * still escapes what is added to it, as Python's Markup does. */
#pragma once

#include "text/chat/jinja/value.h"

/* The value's text, marked as it is. */
struct value markup_mark(struct jinja_pass *pass, struct value value);

/* The value's text with HTML's five special characters escaped, and marked. A string that is marked
 * already stays as it is. */
struct value markup_escape(struct jinja_pass *pass, struct value value);
