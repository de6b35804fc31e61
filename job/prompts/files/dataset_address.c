#include "job/prompts/files/dataset_address.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "model/files/hub_name.h"

#define SCHEME "hf://"
#define DATASETS SCHEME "datasets/"
#define ESCAPED_SLASH "%2F"

bool dataset_address_is(const char *text)
{
    return strncmp(text, SCHEME, strlen(SCHEME)) == 0;
}

/* A revision such as refs/convert/parquet is written with escapes. */
static char *unescape_slashes(const char *start, const char *end)
{
    struct buffer name = {0};
    for (const char *at = start; at < end;) {
        if (strncasecmp(at, ESCAPED_SLASH, strlen(ESCAPED_SLASH)) == 0) {
            buffer_append_byte(&name, '/');
            at += strlen(ESCAPED_SLASH);
        } else {
            buffer_append_byte(&name, *at++);
        }
    }
    return buffer_take(&name);
}

char *dataset_address_parse(const char *text, const char **pattern, struct error *error)
{
    bool is_dataset = strncmp(text, DATASETS, strlen(DATASETS)) == 0;
    const char *owner_end = is_dataset ? strchr(text + strlen(DATASETS), '/') : NULL;
    if (owner_end) {
        const char *end = strchrnul(owner_end + 1, '/');
        char *name = unescape_slashes(text + strlen(DATASETS), end);
        if (hub_is_name(name) && !strchr(name, ':')) {
            *pattern = end + strspn(end, "/");
            return name;
        }
        free(name);
    }

    error_set(error, ERROR_BAD_INPUT, "expected " DATASETS "OWNER/NAME[@REVISION][/PATH]");
    return NULL;
}
