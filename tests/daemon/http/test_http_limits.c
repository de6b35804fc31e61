#include <sys/socket.h>
#include <unistd.h>

#include "daemon/http/limiter.h"
#include "daemon/http/limits.h"
#include "daemon/http/newcomers.h"
#include "tests/support/test.h"

static const struct http_load nothing = {0};

static void a_rate_is_earned_back_evenly_and_never_beyond_a_minute(void **state)
{
    (void)state;
    struct limiter *limiter = limiter_create(6);
    struct error why;

    for (uint64_t now_ms = 1000; now_ms < 10000000; now_ms += 3600000) {
        for (int i = 0; i < 6; i++) {
            assert_int_equal(limiter_enter(limiter, "ada", nothing, now_ms, &why), 0);
        }
        assert_int_equal(limiter_enter(limiter, "ada", nothing, now_ms, &why), 10);
        assert_int_equal(limiter_enter(limiter, "bob", nothing, now_ms, &why), 0);
        assert_int_equal(limiter_enter(limiter, "ada", nothing, now_ms + 9999, &why), 1);
        assert_int_equal(limiter_enter(limiter, "ada", nothing, now_ms + 10000, &why), 0);
        assert_int_equal(limiter_enter(limiter, "ada", nothing, now_ms + 10000, &why), 10);
    }
    limiter_destroy(limiter);
}

static void a_load_holds_its_room_until_it_leaves(void **state)
{
    (void)state;
    const struct http_load full = {HTTP_REQUESTS_AT_ONCE, HTTP_UPLOADS_AT_ONCE,
                                   HTTP_HELD_BODY_BYTES};
    const struct http_load more[] = {{.requests = 1}, {.uploads = 1}, {.body_bytes = 1}};
    struct limiter *limiter = limiter_create(1000);
    struct error why;

    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(limiter_enter(limiter, "ada", full, 0, &why), 0);
        assert_int_equal(limiter_enter(limiter, "ada", more[i], 0, &why), 1);
        assert_int_equal(limiter_enter(limiter, "bob", more[i], 0, &why), 0);
        limiter_leave(limiter, "ada", full);
    }
    limiter_destroy(limiter);
}

static bool is_shut(int socket_fd)
{
    char byte;
    return recv(socket_fd, &byte, 1, MSG_DONTWAIT) == 0;
}

static void only_a_connection_without_a_token_is_shut_at_its_deadline(void **state)
{
    (void)state;
    int stranger[2];
    int client[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, stranger), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, client), 0);

    struct newcomers newcomers;
    newcomers_init(&newcomers);
    newcomers_add(&newcomers, client[0], 500);
    newcomers_add(&newcomers, stranger[0], 500);
    newcomers_remove(&newcomers, client[0]);

    newcomers_expire(&newcomers, 499);
    assert_false(is_shut(stranger[1]));
    newcomers_expire(&newcomers, 500);
    assert_true(is_shut(stranger[1]));
    assert_false(is_shut(client[1]));

    newcomers_free(&newcomers);
    for (size_t i = 0; i < 2; i++) {
        close(stranger[i]);
        close(client[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rate_is_earned_back_evenly_and_never_beyond_a_minute),
        cmocka_unit_test(a_load_holds_its_room_until_it_leaves),
        cmocka_unit_test(only_a_connection_without_a_token_is_shut_at_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
