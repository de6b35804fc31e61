/* The names of the files in a folder. */
#pragma once

#include <jansson.h>
#include <stddef.h>

/* A new array of relative paths, in order, from the folder and so many levels below it. Hidden
 * files are left out, and so is whatever cannot be read. */
json_t *listing_of_folder(const char *folder, size_t depth);
