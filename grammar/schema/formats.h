/* The values of `format` that are enforced. */
#pragma once

/* An anchored regular expression that only valid strings match; NULL for any other format. */
const char *schema_format_pattern(const char *name);
