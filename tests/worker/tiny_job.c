#include "tests/worker/tiny_job.h"

#include "job/seal.h"
#include "tests/support/test.h"

static void set_text(struct job_spec *spec, const char *key, const char *text)
{
    struct error error;
    json_t *value = json_string(text);
    test_require(job_spec_set(spec, key, value, NULL, &error), &error);
    json_decref(value);
}

Sheaf__JobHeader *tiny_job_seal(void)
{
    struct job_spec *spec = job_spec_create();
    set_text(spec, "model", "fixtures/models/tiny-gpt2");
    set_text(spec, "prompt", "unused");

    struct error error;
    Sheaf__JobHeader *header = job_seal(spec, NULL, &error);
    test_require(header != NULL, &error);
    job_spec_free(spec);
    return header;
}

void tiny_job_pack(const Sheaf__Result *result, struct buffer *out)
{
    Sheaf__Result bare = *result;
    bare.provenance = NULL;
    sheaf__result__pack(&bare,
                        (uint8_t *)buffer_extend(out, sheaf__result__get_packed_size(&bare)));
}
