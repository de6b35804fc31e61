/* What the names of GGUF files say. A split model's parts end in -00001-of-00003.gguf and so on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the name ends in .gguf, in either case. */
bool gguf_is_name(const char *name);

/* Whether this is a regular file that has such a name, or else starts as a GGUF file does. */
bool gguf_is_file(const char *path);

struct gguf_name {
    size_t stem_length; /* what comes before the numbers and the extension */
    size_t part;        /* from 1 */
    size_t part_count;  /* 0 for a name without the numbers */
};

struct gguf_name gguf_name_parse(const char *name);

/* The name of another part of the same model, to free(). A name without numbers is its own part. */
char *gguf_name_of_part(const char *name, size_t part);

/* The length of a file's or repository's name without what describes its format: that of "A-7B" in
 * "A-7B.i1-Q4_K_M.gguf" or "A-7B-GGUF". */
size_t gguf_name_model_length(const char *name);
