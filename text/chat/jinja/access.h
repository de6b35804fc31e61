/* Attributes, subscripts and slices, as Jinja's sandbox has them. What is missing is undefined,
 * but looking inside an undefined value is a failure. */
#pragma once

#include "text/chat/jinja/value.h"

/* value.name: an attribute, or failing that an item. */
struct value access_attribute(struct jinja_pass *pass, struct value value, struct jinja_span name);

/* value[key]: an item, or failing that an attribute. */
struct value access_item(struct jinja_pass *pass, struct value value, struct value key);

/* value[start:stop:step], where any bound may be absent or none. */
struct value access_slice(struct jinja_pass *pass, struct value value, struct value start,
                          struct value stop, struct value step);

/* Follows a path such as "function.name" or "0", as the filters that take an attribute do. */
struct value access_path(struct jinja_pass *pass, struct value value, struct value path);
