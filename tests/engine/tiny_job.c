#include "tests/engine/tiny_job.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/seal.h"
#include "tests/support/test.h"

#define TINY_LLAMA "fixtures/models/tiny-llama"

enum {
    FILE_LIMIT_BYTES = 1 << 20,
    PLENTY_BYTES = 256 << 20,
};

static void set_text(struct job_spec *spec, const char *key, const char *text)
{
    struct error error;
    json_t *value = json_string(text);
    test_require(job_spec_set(spec, key, value, NULL, &error), &error);
    json_decref(value);
}

static Sheaf__JobHeader *seal(const char *model)
{
    struct job_spec *spec = job_spec_create();
    set_text(spec, "model", model);
    set_text(spec, "prompt", "unused");

    struct error error;
    Sheaf__JobHeader *header = job_seal(spec, NULL, &error);
    test_require(header != NULL, &error);
    job_spec_free(spec);
    return header;
}

Sheaf__JobHeader *tiny_job_seal(void)
{
    return seal("fixtures/models/tiny-gpt2");
}

Sheaf__JobHeader *tiny_job_seal_recurrent(void)
{
    return seal("fixtures/models/tiny-qwen3-5");
}

static void write_file(const char *folder, const char *name, const struct buffer *bytes)
{
    struct error error;
    char *path = memory_format("%s/%s", folder, name);
    test_require(file_replace(path, bytes->data, bytes->size, &error), &error);
    free(path);
}

static void copy_llama_file(const char *folder, const char *name)
{
    struct error error;
    struct buffer bytes = {0};
    char *path = memory_format("%s/%s", TINY_LLAMA, name);
    test_require(file_read(path, FILE_LIMIT_BYTES, &bytes, &error), &error);
    write_file(folder, name, &bytes);
    buffer_free(&bytes);
    free(path);
}

Sheaf__JobHeader *tiny_job_seal_llama(const char *folder, int context_length)
{
    copy_llama_file(folder, "model.safetensors");
    copy_llama_file(folder, "tokenizer.json");

    struct error error;
    json_t *config = json_read_file(TINY_LLAMA "/config.json", FILE_LIMIT_BYTES, 0, &error);
    test_require(config != NULL, &error);
    json_object_set_new(config, "max_position_embeddings", json_integer(context_length));

    struct buffer text = {0};
    json_append(&text, config);
    write_file(folder, "config.json", &text);
    buffer_free(&text);
    json_decref(config);
    return seal(folder);
}

size_t tiny_job_least_memory(const Sheaf__JobHeader *header, size_t threads, size_t margin_bytes)
{
    size_t too_little = 0;
    size_t enough = PLENTY_BYTES;
    while (enough - too_little > margin_bytes) {
        struct error error;
        struct engine_options options = {threads, 64, (too_little + enough) / 2, .isa = isa_best()};
        struct engine *engine = engine_open(header, &options, &error);
        if (engine != NULL) {
            enough = options.memory_bytes;
        } else {
            test_require_contains(error.message, "raise --memory");
            too_little = options.memory_bytes;
        }
        engine_close(engine);
    }
    return enough;
}

void tiny_job_pack(const Sheaf__Result *result, struct buffer *out)
{
    Sheaf__Result bare = *result;
    bare.provenance = NULL;
    sheaf__result__pack(&bare,
                        (uint8_t *)buffer_extend(out, sheaf__result__get_packed_size(&bare)));
}
