#include "tests/job/scratch.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "tests/support/test.h"

char *scratch_write(void **state, const char *name, const char *bytes, size_t size)
{
    struct error error;
    char *path = memory_format("%s/%s", (const char *)*state, name);
    test_require(file_replace(path, bytes, size, &error), &error);
    return path;
}

struct job_spec *scratch_spec(const char *json)
{
    struct error error;
    json_t *object = json_parse(json, strlen(json), 0, &error);
    test_require(object != NULL, &error);

    struct job_spec *spec = job_spec_create();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        test_require(job_spec_set(spec, key, value, NULL, &error), &error);
    }
    json_decref(object);
    return spec;
}

void scratch_set_text(struct job_spec *spec, const char *key, const char *text)
{
    struct error error;
    json_t *value = json_string(text);
    test_require(job_spec_set(spec, key, value, NULL, &error), &error);
    json_decref(value);
}
