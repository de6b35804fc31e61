#include "tests/support/test.h"

#include "base/memory.h"
#include "transport/zeromq/socket.h"

static void endpoints_are_read_as_users_write_them(void **state)
{
    (void)state;
    static const struct {
        const char *written;
        const char *meant;
        bool is_local;
    } cases[] = {
        {"7400", "tcp://127.0.0.1:7400", true},
        {":0", "tcp://127.0.0.1:0", true},
        {"LocalHost:1", "tcp://127.0.0.1:1", true},
        {"tcp://127.9.9.9:65535", "tcp://127.9.9.9:65535", true},
        {"[::1]:7400", "tcp://[::1]:7400", true},
        {"ipc:///run/a,b:1", "ipc:///run/a,b:1", true},
        {"*:7400", "tcp://0.0.0.0:7400", false},
        {"tcp://[::]:7400", "tcp://[::]:7400", false},
        {"192.0.2.1:7400", "tcp://192.0.2.1:7400", false},
        {"127.0.0.1.example.org:1", "tcp://127.0.0.1.example.org:1", false},
        {"localhost.example.org:1", "tcp://localhost.example.org:1", false},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct endpoint endpoint;
        struct error error = {0};
        test_require(endpoint_parse(cases[i].written, &endpoint, &error), &error);
        assert_string_equal(endpoint.text, cases[i].meant);
        assert_int_equal(socket_check_exposure(&endpoint, false, "use", &error), cases[i].is_local);
        assert_true(socket_check_exposure(&endpoint, true, "use", &error));
    }
}

static void a_bad_endpoint_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "HOST:PORT"},
        {"node7", "HOST:PORT"},
        {"node7:-1", "HOST:PORT"},
        {"http://node7:80", "HOST:PORT"},
        {"node7:65536", "65535"},
        {"node7:99999999999999999999999", "65535"},
        {"::1:7400", "brackets"},
        {"[node7]:1", "IPv6"},
        {"127.0.0.1;192.0.2.1:1", "neither a name nor an address"},
        {"ipc://", "path"},
        {"ipc://@abstract", "path"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct endpoint endpoint;
        struct error error = {0};
        assert_false(endpoint_parse(cases[i][0], &endpoint, &error));
        test_require_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endpoints_are_read_as_users_write_them),
        cmocka_unit_test(a_bad_endpoint_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
