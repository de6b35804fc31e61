/* Whole forward passes of the tiny models, against what transformers computed. */
#include "tests/model/conformance/cases.h"

#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "model/files/safetensors.h"
#include "tests/model/forward.h"

static const char *const models[] = {
    "fixtures/models/tiny-gpt2",    "fixtures/models/tiny-gpt2-small",
    "fixtures/models/tiny-llama",   "fixtures/models/tiny-llama-biased",
    "fixtures/models/tiny-mistral", "fixtures/models/tiny-qwen2",
    "fixtures/models/tiny-qwen3",   "fixtures/models/tiny-gemma3",
    "fixtures/models/tiny-smollm3",
};

static struct token_list reference_tokens(const char *folder)
{
    struct error error;
    char *path = memory_format("%s/reference.json", folder);
    json_t *reference = json_read_file(path, 1 << 20, 0, &error);
    test_require(reference != NULL, &error);

    struct token_list tokens = {0};
    const json_t *ids = json_object_get(reference, "token_ids");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        token_list_push(&tokens, (token_id)json_integer_value(json_array_get(ids, i)));
    }

    json_decref(reference);
    free(path);
    return tokens;
}

/* Returns the largest error. */
static double check_near_reference(const char *folder, const char *name, const float *got,
                                   size_t count, double tolerance)
{
    struct error error;
    char *path = memory_format("%s/reference.safetensors", folder);
    struct safetensors *file = safetensors_open(path, &error);
    test_require(file != NULL, &error);

    const struct tensor *tensor = safetensors_find(file, name);
    assert_int_equal(tensor->element_count, count);
    float *expected = memory_allocate(count, sizeof *expected);
    test_require(tensor_read_floats(tensor, 0, count, expected, &error), &error);

    double worst = 0;
    for (size_t i = 0; i < count; i++) {
        worst = fmax(worst, fabsf(got[i] - expected[i]));
        if (!(fabsf(got[i] - expected[i]) < tolerance)) {
            fail_msg("%s: %s[%zu] is %g, not %g", folder, name, i, got[i], expected[i]);
        }
    }

    free(expected);
    safetensors_close(file);
    free(path);
    return worst;
}

static struct forward_result run(const char *folder, struct forward_options options,
                                 const struct token_list *tokens)
{
    struct error error;
    struct forward_result result;
    test_require(forward_run(folder, &options, tokens, &result, &error), &error);
    return result;
}

void models_match_transformers(void **state)
{
    const struct subject *subject = *state;
    double worst = 0;

    for (size_t m = 0; m < ARRAY_LENGTH(models); m++) {
        struct token_list tokens = reference_tokens(models[m]);
        struct forward_options options = {subject->backend, subject->precision, subject->isa,
                                          .threads = 2, .chunk = 33};
        struct forward_result got = run(models[m], options, &tokens);

        double error = check_near_reference(models[m], "logits", got.logits,
                                            tokens.count * got.shape.vocabulary_size,
                                            subject->tolerance.model);
        worst = fmax(worst, error);
        check_near_reference(models[m], "hidden", got.hidden, tokens.count * got.shape.hidden_size,
                             subject->tolerance.model);
        forward_result_free(&got);
        token_list_free(&tokens);
    }
    print_message("the largest error of a logit is %.2g\n", worst);
}

void model_bits_depend_on_neither_isa_threads_nor_chunks(void **state)
{
    const struct subject *subject = *state;
    const size_t chunks[] = {1, 3, 16, 17, 300};
    if (!subject->is_batch_invariant) {
        skip();
    }

    for (size_t m = 0; m < ARRAY_LENGTH(models); m++) {
        struct token_list tokens = reference_tokens(models[m]);
        struct forward_options options = {subject->backend, subject->precision, ISA_PORTABLE,
                                          .threads = 1, .chunk = 1};
        struct forward_result first = run(models[m], options, &tokens);
        size_t size = tokens.count * first.shape.vocabulary_size * sizeof(float);

        /* The shim is slow, so on a device the models take turns at the sizes. */
        for (size_t c = 0; c < ARRAY_LENGTH(chunks); c++) {
            if (subject_is_device(subject) && (c == 0 || (c + m) % 2 == 0)) {
                continue;
            }
            options.isa = subject->isa;
            options.threads = 1 + (c + subject->isa) % 3;
            options.chunk = chunks[c];
            struct forward_result other = run(models[m], options, &tokens);
            assert_memory_equal(first.logits, other.logits, size);
            forward_result_free(&other);
        }
        forward_result_free(&first);
        token_list_free(&tokens);
    }
}
