/* The input's first byte is a digit that picks a job, and the rest is its prompt file: JSONL,
 * OpenAI Batch, CSV, TSV, text or a JSON array. */
#include "base/memory.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/reading.h"

static const char *const keys[] = {
    "{\"prompts\": \"input.jsonl\"}",
    "{\"prompts\": \"input.csv\"}",
    "{\"prompts\": \"input.tsv\", \"prompt_field\": \"text\", \"id_field\": \"key\"}",
    "{\"prompts\": \"input.txt\", \"truncate_prompt\": \"left\"}",
    "{\"prompts\": \"input\", \"system\": \"Be brief.\", \"truncate_prompt\": \"left\"}",
    "{\"prompts\": \"input.csv\", \"template\": \"{a} or {b}?\", \"truncate_prompt\": \"right\"}",
    "{\"prompts\": \"input.json\"}",
};

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    static struct sealed_job jobs[ARRAY_LENGTH(keys)];

    size_t choice = size > 0 ? (size_t)(bytes[0] - '0') : SIZE_MAX;
    if (choice >= ARRAY_LENGTH(keys)) {
        return error_set(error, ERROR_BAD_INPUT, "no such job");
    }

    struct sealed_job *job = &jobs[choice];
    sealed_job_prepare(job, keys[choice]);
    fuzz_write(job->spec->prompts, bytes + 1, size - 1);
    return read_and_render(job, job->spec, error);
}
