/* The input is a prompt template, which is filled from a few rows. */
#include <string.h>

#include "job/spec_check.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/reading.h"

static const char keys[] = "{\"prompts\": \"input.jsonl\", \"truncate_prompt\": \"left\"}";
static const char rows[] = "{\"a\": \"caf\\u00e9\", \"b\": 1.5, \"c d\": [true], \"id\": 7}\n"
                           "{\"a\": \"\", \"b\": null, \"prompt\": \"{a}\"}\n";

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    static struct sealed_job job;
    sealed_job_prepare(&job, keys);
    fuzz_write(job.spec->prompts, rows, strlen(rows));

    json_t *text = json_stringn(bytes, size);
    if (!text) {
        return error_set(error, ERROR_BAD_INPUT, "not UTF-8");
    }

    struct job_spec *spec = fuzz_spec(keys);
    bool ok = job_spec_set(spec, "template", text, NULL, error) && job_spec_check(spec, error) &&
              read_and_render(&job, spec, error);
    job_spec_free(spec);
    json_decref(text);
    return ok;
}
