/* Choosing one GGUF model among the files of a folder or a repository. `files` is an array of their
 * relative paths. The parts of a split model count once, and projectors and the like not at all. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* Whether there are GGUF models, and no safetensors. */
bool gguf_choice_is_needed(const json_t *files);

/* The models as a list for a message, each as a tag that chooses it; to free(). */
char *gguf_choice_list(const json_t *files);

/* The path of the one model that has `tag` as whole words of its path, in either case, or of the
 * only one if `tag` is NULL; to free(). The error lists the choices. */
char *gguf_choose(const json_t *files, const char *tag, struct error *error);
