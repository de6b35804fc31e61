/* Patterns of relative paths. *, ? and [...] match within one name, as in the shell, and ** stands
 * for any number of folders. No pattern matches a hidden name unless it spells the dot. */
#pragma once

#include <stdbool.h>

/* From worst to best. */
enum pattern_match {
    PATTERN_NO_MATCH,
    PATTERN_ABOVE,  /* if the path is a folder, something in it may match */
    PATTERN_INSIDE, /* the path is in a folder that matches; the empty pattern is the top one */
    PATTERN_EXACT,
};

enum pattern_match file_pattern_match(const char *pattern, const char *path);

bool file_pattern_has_wildcard(const char *text);
