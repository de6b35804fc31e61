#include "daemon/service/audit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/store/stored_job.h"

static const struct caller ada = {.name = "ada", .via = "key"};

static struct audit *open_log(const char *folder, uint64_t file_bytes)
{
    struct error error;
    struct audit *audit = audit_open(folder, file_bytes, &error);
    test_require(audit, &error);
    return audit;
}

static struct buffer read_log(const char *folder, const char *suffix)
{
    struct error error;
    struct buffer text = {0};
    char *path = memory_format("%s/audit.jsonl%s", folder, suffix);
    test_require(file_read(path, AUDIT_FILE_BYTES, &text, &error), &error);
    free(path);
    return text;
}

static void a_full_file_is_moved_aside_and_the_oldest_dropped(void **state)
{
    const char *actions[] = {"first", "second", "third", "fourth", "fifth", "sixth"};
    for (size_t i = 0; i < ARRAY_LENGTH(actions); i++) {
        struct audit *audit = open_log(*state, 1);
        audit_record(audit, &(struct audit_event){&ada, actions[i], .detail = "a\n\xff"});
        audit_close(audit);
    }

    struct buffer latest = read_log(*state, "");
    struct buffer oldest = read_log(*state, ".4");
    test_require_contains(latest.data, "\"who\":\"ada\",\"via\":\"key\",\"action\":\"sixth\"");
    test_require_contains(latest.data, "\"detail\":\"a\\n\\uFFFD\"}\n");
    test_require_contains(oldest.data, "second");
    assert_false(file_exists_in(*state, "audit.jsonl.5"));
    buffer_free(&latest);
    buffer_free(&oldest);
}

static void lines_wait_while_it_cannot_be_written_and_the_rest_are_counted(void **state)
{
    const size_t count = 3 * AUDIT_BACKLOG_BYTES / AUDIT_TEXT_BYTES;
    char *obstacle = memory_format("%s/audit.jsonl", (char *)*state);
    char *detail = memory_format("%*s", 2 * AUDIT_TEXT_BYTES, "");
    assert_int_equal(mkdir(obstacle, S_IRWXU), 0);

    struct audit *audit = open_log(*state, AUDIT_FILE_BYTES);
    for (size_t i = 0; i < count; i++) {
        audit_record(audit, &(struct audit_event){&ada, "cancel", .detail = detail});
    }
    assert_int_equal(rmdir(obstacle), 0);
    audit_close(audit);

    struct buffer text = read_log(*state, "");
    size_t written = 0;
    size_t lost = 0;
    char *rest = NULL;
    for (char *line = strtok_r(text.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        written += strstr(line, "cancel") != NULL;
        lost += strstr(line, "were lost") ? strtoull(strrchr(line, ':') + 2, NULL, 10) : 0;
    }
    assert_true(written > 0 && lost > 0);
    assert_int_equal(written + lost, count);

    buffer_free(&text);
    free(detail);
    free(obstacle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_full_file_is_moved_aside_and_the_oldest_dropped),
        FOLDER_TEST(lines_wait_while_it_cannot_be_written_and_the_rest_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
