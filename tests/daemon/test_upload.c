#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "daemon/service/upload.h"

enum {
    LIMIT_BYTES = 16 << 20
};

static void a_job_past_the_limit_is_refused_by_name(void **state)
{
    (void)state;
    struct hash_text hash = hash_format(hash_bytes("a", 1));
    Sheaf__Submission submission = SHEAF__SUBMISSION__INIT;
    submission.prompt_file = (char *)"-";
    submission.tag = (char *)"";
    submission.token = hash.digits;
    submission.rows_hash = hash.digits;
    submission.job_json = memory_allocate(LIMIT_BYTES + 2, 1);
    memset(submission.job_json, ' ', LIMIT_BYTES);

    struct hash name;
    struct error error;
    test_require(upload_name(&(struct caller){.name = "ada"}, &submission, &name, &error), &error);

    submission.job_json[LIMIT_BYTES] = ' ';
    assert_false(upload_name(&(struct caller){.name = "ada"}, &submission, &name, &error));
    test_require_contains(error.message, "16777217 bytes as JSON, over the limit of 16 MiB");
    free(submission.job_json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_past_the_limit_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
