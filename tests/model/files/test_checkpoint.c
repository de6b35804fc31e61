#include "model/files/checkpoint.h"

#include <assert.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "model/files/content_hash.h"
#include "model/model.h"
#include "tests/model/files/model_folder.h"
#include "tests/support/test.h"

static const char header_a[] = "{'a': {'dtype': 'F32', 'shape': [1], 'data_offsets': [0, 4]}}";
static const char header_b[] = "{'b': {'dtype': 'F32', 'shape': [1], 'data_offsets': [0, 4]}}";
static const char index_file[] = "model.safetensors.index.json";

static void write_sharded_model(const char *folder)
{
    model_folder_write(folder, "config.json", "{'eos_token_id': 7}");
    model_folder_write(folder, "tokenizer.json", "{}");
    model_folder_write(folder, index_file, "{'weight_map': {'a': 'one', 'b': 'two'}}");
    model_folder_write_tensors(folder, "one", header_a, &(float){1}, sizeof(float));
    model_folder_write_tensors(folder, "two", header_b, &(float){2}, sizeof(float));
}

static struct checkpoint *open_checked(const char *name)
{
    struct error error;
    struct checkpoint *checkpoint = checkpoint_open(name, NULL, &error);
    test_require(checkpoint != NULL, &error);
    return checkpoint;
}

static void require_refusal(const char *name, const char *cause)
{
    struct error error;
    assert_null(checkpoint_open(name, NULL, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, name);
    test_require_contains(error.message, cause);
}

static struct hash fingerprint_of(const char *folder)
{
    struct checkpoint *checkpoint = open_checked(folder);
    struct hash hash;
    struct error error;
    test_require(checkpoint_fingerprint(checkpoint, &hash, &error), &error);
    checkpoint_close(checkpoint);
    return hash;
}

static void a_model_saved_by_transformers_opens(void **state)
{
    (void)state;
    struct checkpoint *checkpoint = open_checked("fixtures/models/tiny-gpt2");
    assert_null(checkpoint->commit);
    assert_int_equal(checkpoint->eos_ids.count, 1);
    assert_int_equal(checkpoint->eos_ids.ids[0], 502);

    const struct tensor *embedding = checkpoint_tensor(checkpoint, "transformer.wte.weight");
    assert_int_equal(embedding->rank, 2);
    assert_int_equal(embedding->shape[0], 503);
    assert_int_equal(embedding->shape[1], 64);
    checkpoint_close(checkpoint);
}

static void shards_are_found_through_their_index(void **state)
{
    write_sharded_model(*state);
    model_folder_write(*state, "stray.safetensors", "not listed, so never opened");
    struct checkpoint *checkpoint = open_checked(*state);

    float value = 0;
    struct error error;
    test_require(tensor_read(checkpoint_tensor(checkpoint, "b"), 0, 1, &value, &error), &error);
    assert_true(value == 2);
    assert_null(checkpoint_tensor(checkpoint, "c"));
    checkpoint_close(checkpoint);
}

static void a_wrong_index_is_refused(void **state)
{
    write_sharded_model(*state);
    model_folder_write(*state, index_file, "{'weight_map': {'a': 'one', 'b': 'one'}}");
    require_refusal(*state, "one lacks b");
    model_folder_write(*state, index_file, "{'weight_map': {'a': 'three'}}");
    require_refusal(*state, "three is missing");
    model_folder_write(*state, index_file, "{'weight_map': {'a': '../one'}}");
    require_refusal(*state, "inside the model's folder");
    model_folder_write(*state, index_file, "{}");
    require_refusal(*state, "no weight_map");

    write_sharded_model(*state);
    model_folder_write_tensors(*state, "two",
                               "{'a': {'dtype': 'F32', 'shape': [1], 'data_offsets': [0, 4]},"
                               " 'b': {'dtype': 'F32', 'shape': [1], 'data_offsets': [4, 8]}}",
                               NULL, 8);
    require_refusal(*state, "a is in both");
}

static void each_missing_part_is_named(void **state)
{
    require_refusal("./tiny", "no such folder");
    require_refusal("fixtures/models/tiny-gpt2/config.json", "this is a file");

    require_refusal(*state, "config.json is missing");
    model_folder_write(*state, "config.json", "{}");
    require_refusal(*state, "tokenizer.json is missing");
    model_folder_write(*state, "tokenizer.json", "{}");
    require_refusal(*state, "model.safetensors is missing");

    struct error error;
    struct checkpoint *checkpoint = checkpoint_open_tokenizer(*state, NULL, &error);
    test_require(checkpoint != NULL, &error);
    assert(checkpoint);
    test_require_contains(checkpoint->tokenizer_path, "/tokenizer.json");
    checkpoint_close(checkpoint);
}

static void require_eos_ids(const char *folder, const token_id *ids, size_t count)
{
    struct checkpoint *checkpoint = open_checked(folder);
    assert_int_equal(checkpoint->eos_ids.count, count);
    assert_memory_equal(checkpoint->eos_ids.ids, ids, count * sizeof *ids);
    checkpoint_close(checkpoint);
}

static void the_generation_config_gives_the_eos_ids_if_it_has_any(void **state)
{
    write_sharded_model(*state);
    require_eos_ids(*state, (token_id[]){7}, 1);
    model_folder_write(*state, "generation_config.json", "{'eos_token_id': null}");
    require_eos_ids(*state, (token_id[]){7}, 1);
    model_folder_write(*state, "generation_config.json", "{'eos_token_id': [3, 4]}");
    require_eos_ids(*state, (token_id[]){3, 4}, 2);
    model_folder_write(*state, "generation_config.json", "{'eos_token_id': 'end'}");
    require_refusal(*state, "generation_config.json: eos_token_id");
}

static void the_fingerprint_covers_what_affects_results(void **state)
{
    write_sharded_model(*state);
    struct hash before = fingerprint_of(*state);

    model_folder_write(*state, "config.json", "\xEF\xBB\xBF{\r\n'eos_token_id': 7\r\n}\r\n");
    model_folder_write(*state, "generation_config.json", "{'top_k': 5}");
    model_folder_write(*state, "tokenizer_config.json",
                       "{'model_max_length': 1000000000000000019884624838656}");
    assert_true(hash_equal(before, fingerprint_of(*state)));

    model_folder_write_tensors(*state, "two", header_b, &(float){3}, sizeof(float));
    assert_false(hash_equal(before, fingerprint_of(*state)));

    static const char *const changes[][2] = {
        {"config.json", "{'eos_token_id': 7, 'n_head': 2}"},
        {"generation_config.json", "{'eos_token_id': 8}"},
        {"tokenizer.json", "{'model': {}}"},
        {"tokenizer_config.json", "{'chat_template': 'a'}"},
        {"chat_template.jinja", "b"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++) {
        before = fingerprint_of(*state);
        model_folder_write(*state, changes[i][0], changes[i][1]);
        assert_false(hash_equal(before, fingerprint_of(*state)));
    }
}

static struct hash hash_of(const char *path)
{
    struct hash hash;
    struct error error;
    test_require(content_hash_of_file(path, &hash, &error), &error);
    return hash;
}

static void replace_only_note(const char *cache, struct hash hash)
{
    char *pattern = memory_format("%s/sheaf/hashes/*", cache);
    glob_t notes;
    assert_int_equal(glob(pattern, 0, NULL, &notes), 0);
    assert_int_equal(notes.gl_pathc, 1);

    struct hash_text text = hash_format(hash);
    struct error error;
    test_require(file_replace(notes.gl_pathv[0], text.digits, sizeof text - 1, &error), &error);
    globfree(&notes);
    free(pattern);
}

static void a_large_file_is_hashed_again_only_when_it_changes(void **state)
{
    setenv("XDG_CACHE_HOME", *state, 1);
    model_folder_write_tensors(*state, "large", "{}", NULL, 5000000);
    char *path = memory_format("%s/large", (char *)*state);

    /* The hash of a file that is only moments old is not kept. */
    clock_sleep_ms(2100);
    struct hash original = hash_of(path);
    struct hash marker = {1, 2};
    replace_only_note(*state, marker);
    assert_true(hash_equal(hash_of(path), marker));

    struct stat status;
    int file = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(fstat(file, &status), 0);
    assert_int_equal(pwrite(file, "x", 1, status.st_size - 1), 1);
    assert_int_equal(futimens(file, (struct timespec[]){status.st_atim, status.st_mtim}), 0);
    close(file);

    assert_false(hash_equal(hash_of(path), marker));
    assert_false(hash_equal(hash_of(path), original));
    free(path);
}

/* Whether a job that holds the fingerprint of the files alone may go on. */
static bool continues_with_context(struct checkpoint *checkpoint, int context, struct error *error)
{
    json_object_set_new(checkpoint->config, "original_max_position_embeddings",
                        json_integer(context));
    struct model_shape shape;
    struct hash of_files;
    struct hash of_model;
    test_require(model_check(checkpoint, "native", "f32", &shape, error), error);
    test_require(checkpoint_fingerprint(checkpoint, &of_files, error), error);
    test_require(model_fingerprint(checkpoint, &shape, NULL, &of_model, error), error);

    bool is_same = hash_equal(of_files, of_model);
    assert_int_equal(is_same, model_fingerprint(checkpoint, &shape, hash_format(of_files).digits,
                                                &of_model, error));
    return is_same;
}

static void a_corrected_key_alone_changes_the_fingerprint(void **state)
{
    (void)state;
    struct checkpoint *checkpoint = open_checked("fixtures/models/tiny-llama");
    struct error error;
    assert_true(continues_with_context(checkpoint, 64, &error));
    assert_false(continues_with_context(checkpoint, 16, &error));
    test_require_contains(error.message, "original_max_position_embeddings");
    checkpoint_close(checkpoint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_saved_by_transformers_opens),
        cmocka_unit_test(a_corrected_key_alone_changes_the_fingerprint),
        cmocka_unit_test_setup_teardown(shards_are_found_through_their_index, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(a_wrong_index_is_refused, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(each_missing_part_is_named, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(the_generation_config_gives_the_eos_ids_if_it_has_any,
                                        test_folder_setup, test_folder_teardown),
        cmocka_unit_test_setup_teardown(the_fingerprint_covers_what_affects_results,
                                        test_folder_setup, test_folder_teardown),
        cmocka_unit_test_setup_teardown(a_large_file_is_hashed_again_only_when_it_changes,
                                        test_folder_setup, test_folder_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
