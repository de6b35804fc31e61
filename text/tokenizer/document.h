/* Parsing a tokenizer.json, whose vocabulary may have NUL in its keys. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The file's root object. Errors name the path. */
json_t *document_read(const char *path, struct error *error);
