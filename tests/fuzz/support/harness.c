#include "tests/fuzz/support/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct {
    char *folder;
    int folder_fd;
    int origin_fd;
    struct model_roots roots;
    size_t inputs;
    size_t accepted;
} harness;

/* libFuzzer keeps an input that raises a new one of these. In a build without coverage they are
 * all that guides it, so it goes on from the inputs that were accepted. */
static uint8_t accepted_sizes[1024] __attribute__((section("__libfuzzer_extra_counters"), used));

void fuzz_require(bool ok, const struct error *error)
{
    if (!ok) {
        printf("%s\n", error->message);
        fflush(stdout);
        abort();
    }
}

void fuzz_write(const char *path, const char *bytes, size_t size)
{
    /* A file system may flush a file that is truncated and rewritten. */
    unlink(path);
    FILE *file = fopen(path, "wbe");
    assert(file);
    fwrite(bytes, 1, size, file);
    fclose(file);
}

const struct model_roots *fuzz_roots(void)
{
    return &harness.roots;
}

struct job_spec *fuzz_spec(const char *json)
{
    struct error error;
    json_t *keys = json_parse(json, strlen(json), 0, &error);
    fuzz_require(keys, &error);
    json_object_set_new(keys, "model", json_string("./model"));
    if (!json_object_get(keys, "chat")) {
        json_object_set_new(keys, "chat", json_false());
    }

    struct job_spec *spec = job_spec_create();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (keys, key, value) {
        fuzz_require(job_spec_set(spec, key, value, NULL, &error), &error);
    }
    json_decref(keys);
    return spec;
}

static void make_model(void)
{
    static const char *const files[] = {"config.json", "model.safetensors", "tokenizer.json"};
    static const char template[] = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n"
                                   "{% endfor %}assistant:";

    struct error error;
    fuzz_require(file_make_folders("model", &error), &error);
    fuzz_write("model/chat_template.jinja", template, strlen(template));

    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        char *fixture = memory_format("%s/models/tiny-llama/%s", FIXTURES, files[i]);
        char *name = memory_format("model/%s", files[i]);
        fuzz_require(symlink(fixture, name) == 0 || error_set_errno(&error, "%s", name), &error);
        free(name);
        free(fixture);
    }
}

static void enter(int folder_fd)
{
    struct error error;
    fuzz_require(fchdir(folder_fd) == 0 || error_set_errno(&error, "changing folder"), &error);
}

static void finish(void)
{
    struct error ignored;
    file_remove_tree(harness.folder, &ignored);
    printf("accepted %zu of %zu inputs\n", harness.accepted, harness.inputs);
}

/* libFuzzer then shows the stack, and saves the input. */
static void give_up(int number)
{
    (void)number;
    abort();
}

static void start(void)
{
    struct error error;
    const char *parent = getenv("TMPDIR");
    harness.folder = memory_format("%s/sheaf-fuzz-XXXXXX", parent ? parent : "/tmp");
    fuzz_require(mkdtemp(harness.folder) || error_set_errno(&error, "%s", harness.folder), &error);
    fuzz_require(model_roots_add(&harness.roots, harness.folder, &error), &error);
    harness.origin_fd = open(".", O_PATH | O_CLOEXEC);
    harness.folder_fd = open(harness.folder, O_PATH | O_CLOEXEC);

    setenv("HF_HUB_OFFLINE", "1", true);
    setenv("HF_HUB_CACHE", harness.folder, true);
    setenv("XDG_CACHE_HOME", harness.folder, true);
    signal(SIGPROF, give_up);
    atexit(finish);

    enter(harness.folder_fd);
    make_model();
}

static void limit_cpu_time(time_t seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!harness.folder) {
        start();
    }

    struct error error = {0};
    enter(harness.folder_fd);
    limit_cpu_time(FUZZ_CPU_SECONDS);
    bool accepted = fuzz_input((const char *)data, size, &error);
    limit_cpu_time(0);
    enter(harness.origin_fd);

    assert(accepted || (error.code != ERROR_NONE && error.message[0] != '\0'));
    fprintf(stderr, "%s\n", accepted ? "accepted" : error.message);
    accepted_sizes[size % sizeof accepted_sizes] = accepted;
    harness.inputs++;
    harness.accepted += accepted;
    return 0;
}
