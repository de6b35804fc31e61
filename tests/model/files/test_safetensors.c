#include "model/files/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/model/files/model_folder.h"
#include "tests/support/test.h"

static const char file_name[] = "model.safetensors";

static struct safetensors *open_in(const char *folder, struct error *error)
{
    char *path = memory_format("%s/%s", folder, file_name);
    struct safetensors *file = safetensors_open(path, error);
    free(path);
    return file;
}

static void require_refusal(const char *folder, const char *cause)
{
    struct error error;
    assert_null(open_in(folder, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, file_name);
    test_require_contains(error.message, cause);
}

static void require_floats(const struct tensor *tensor, size_t first, size_t count,
                           const float *expected)
{
    float values[8];
    struct error error;
    test_require(tensor_read_floats(tensor, first, count, values, &error), &error);
    assert_memory_equal(values, expected, count * sizeof *values);
}

static void unaligned_tensors_of_each_type_are_read(void **state)
{
    static const struct __attribute__((packed)) {
        uint8_t mask;
        float single[4];
        uint16_t half[7];
        uint16_t brain[2];
    } data = {
        1,
        {1.5F, -2, 3, 4},
        {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x03FF, 0x8000, 0x7C00},
        {0x3F80, 0xC049},
    };
    model_folder_write_tensors(
        *state, file_name,
        "{'__metadata__': {'format': 'pt'},"
        "'half': {'dtype': 'F16', 'shape': [7], 'data_offsets': [17, 31]},"
        "'single': {'dtype': 'F32', 'shape': [2, 2], 'data_offsets': [1, 17]},"
        "'empty': {'dtype': 'F32', 'shape': [0], 'data_offsets': [1, 1]},"
        "'mask': {'dtype': 'BOOL', 'shape': [], 'data_offsets': [0, 1]},"
        "'brain': {'dtype': 'BF16', 'shape': [2], 'data_offsets': [31, 35]}}  ",
        &data, sizeof data);

    struct error error;
    struct safetensors *file = open_in(*state, &error);
    test_require(file != NULL, &error);

    require_floats(safetensors_find(file, "single"), 1, 2, (float[]){-2, 3});
    require_floats(safetensors_find(file, "brain"), 0, 2, (float[]){1, -3.140625F});
    require_floats(safetensors_find(file, "half"), 0, 7,
                   (float[]){1, -2.5F, 65504, 0x1p-24F, 0x3FFp-24F, -0.0F, INFINITY});
    assert_null(safetensors_find(file, "absent"));

    float value = 0;
    assert_false(tensor_read_floats(safetensors_find(file, "mask"), 0, 1, &value, &error));
    test_require_contains(error.message, "tensor mask is BOOL");
    safetensors_close(file);
}

static void a_header_that_misdescribes_the_bytes_is_refused(void **state)
{
    static const struct {
        const char *header;
        const char *cause;
    } cases[] = {
        {"{'a': {'dtype': 'F32', 'shape': [3], 'data_offsets': [0, 12]}}", "truncated"},
        {"{'a': {'dtype': 'F32', 'shape': [1], 'data_offsets': [0, 4]}}", "longer than"},
        {"{'a': {'dtype': 'F32', 'shape': [1], 'data_offsets': [4, 8]}}", "follows a gap"},
        {"{'a': {'dtype': 'F32', 'shape': [3], 'data_offsets': [0, 8]}}", "needs 12 bytes"},
        {"{'a': {'dtype': 'F32', 'shape': [2], 'data_offsets': [-8, 0]}}", "offsets are -8"},
        {"{'a': {'dtype': 'F32', 'shape': [-2], 'data_offsets': [0, 8]}}", "impossible size"},
        {"{'a': {'dtype': 'F32', 'shape': [4611686018427387906], 'data_offsets': [0, 8]}}",
         "impossible size"},
        {"{'a': {'dtype': 'F32', 'shape': [1,1,1,1,1,1,1,1,2], 'data_offsets': [0, 8]}}",
         "at most 8"},
        {"{'a': {'dtype': 'Q4', 'shape': [2], 'data_offsets': [0, 8]}}", "dtype \"Q4\""},
        {"{'a': {'dtype': 'F32', 'shape': [2]}}", "tensor a: expected"},
        {"{'a': {'dtype': 'F32', 'shape': [2], 'data_offsets': [0, 8]},"
         " 'b': {'dtype': 'F32', 'shape': [1], 'data_offsets': [4, 8]}}",
         "tensor b overlaps"},
        {"{'a': {}, 'a': {}}", "duplicate"},
        {"[]", "not a JSON object"},
        {"", "invalid JSON"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        model_folder_write_tensors(*state, file_name, cases[i].header, NULL, 8);
        require_refusal(*state, cases[i].cause);
    }
}

static void other_files_are_refused(void **state)
{
    require_refusal(*state, "No such file");

    model_folder_write(*state, file_name, "<!DOCTYPE html>");
    require_refusal(*state, "not a safetensors file");

    model_folder_write(*state, file_name, "version https://git-lfs.github.com/spec/v1\n");
    require_refusal(*state, "git lfs pull");
}

static void a_file_cut_at_any_length_is_refused(void **state)
{
    static const char header[] = "{'a': {'dtype': 'F32', 'shape': [2], 'data_offsets': [0, 8]}}";
    model_folder_write_tensors(*state, file_name, header, NULL, 8);

    struct error error;
    struct safetensors *file = open_in(*state, &error);
    test_require(file != NULL, &error);

    char *path = memory_format("%s/%s", (char *)*state, file_name);
    for (off_t length = (off_t)strlen(header) + 15; length >= 0; length--) {
        assert_int_equal(truncate(path, length), 0);
        require_refusal(*state, "truncated");
    }
    free(path);

    float values[2];
    assert_false(tensor_read(safetensors_find(file, "a"), 0, 2, values, &error));
    test_require_contains(error.message, "truncated while in use");
    safetensors_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(unaligned_tensors_of_each_type_are_read, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(a_header_that_misdescribes_the_bytes_is_refused,
                                        test_folder_setup, test_folder_teardown),
        cmocka_unit_test_setup_teardown(other_files_are_refused, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(a_file_cut_at_any_length_is_refused, test_folder_setup,
                                        test_folder_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
