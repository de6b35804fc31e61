/* The input is the size of a GGUF file, in four bytes, and then its start. The rest is filled in,
 * so that mutations fall on the header. A model that is accepted then runs. */
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "tests/fuzz/support/harness.h"
#include "tests/model/forward.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/tokenizer_config.h"

enum {
    FILE_LIMIT_BYTES = 1 << 20,
    FILLER = 0x3C, /* it makes a float of any width small and positive, or about 1 */
};

static const char path[] = "input.gguf";

static void write_file(const char *bytes, size_t size)
{
    uint32_t stated = 0;
    size_t skipped = size_min(sizeof stated, size);
    memcpy(&stated, bytes, skipped);

    size_t file_bytes = stated % FILE_LIMIT_BYTES;
    char *contents = memory_allocate(file_bytes + 1, 1);
    memset(contents, FILLER, file_bytes);
    memcpy(contents, bytes + skipped, size_min(size - skipped, file_bytes));
    fuzz_write(path, contents, file_bytes);
    free(contents);
}

static bool has_tokenizer(const struct checkpoint *checkpoint, struct error *error)
{
    struct tokenizer_config config;
    struct tokenizer *tokenizer = NULL;
    if (tokenizer_config_read(checkpoint, &config, error)) {
        tokenizer = tokenizer_open(checkpoint, &config, error);
    }

    bool ok = tokenizer != NULL;
    tokenizer_free(tokenizer);
    tokenizer_config_free(&config);
    return ok;
}

static bool run_one_token(const char *precision, struct error *error)
{
    token_id id = 0;
    struct token_list tokens = {.ids = &id, .count = 1};
    struct forward_options options = {"native", precision, isa_best(), .threads = 1, .chunk = 1};
    struct forward_result result;
    bool ok = forward_run(path, &options, &tokens, &result, error);
    forward_result_free(&result);
    return ok;
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    write_file(bytes, size);
    struct checkpoint *checkpoint = checkpoint_open(path, NULL, error);
    bool ok = checkpoint && model_vet(checkpoint, error) && has_tokenizer(checkpoint, error);
    checkpoint_close(checkpoint);
    return ok && run_one_token(size % 2 == 0 ? "f32" : "int8", error);
}
