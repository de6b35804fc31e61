#include "tests/support/test.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "transport/zeromq/accounts.h"
#include "transport/zeromq/connections.h"

static void a_socket_has_an_owner_only_while_a_process_holds_it(void **state)
{
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);

    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, size), 0);
    uid_t user = geteuid() + 1;
    struct error error = {0};
    assert_false(account_of_peer(client, &user, &error));

    int server = accept(listener, NULL, NULL);
    test_require(account_of_peer(client, &user, &error), &error);
    assert_int_equal(user, geteuid());
    test_require(account_of_peer(server, &user, &error), &error);

    close(client);
    assert_false(account_of_peer(server, &user, &error));
    close(server);
    close(listener);
}

static void a_refused_users_frames_stay_refused_when_the_descriptor_is_reused(void **state)
{
    (void)state;
    struct connections connections = {0};
    int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);
    const bool is_admitted[] = {true, false, true, true};

    for (uint64_t handshake = 1; handshake <= 4; handshake++) {
        connections_open(&connections, descriptor);
        assert_int_equal(connections_take_new(&connections), descriptor);
        assert_int_equal(connections_take_new(&connections), -1);
        if (is_admitted[handshake - 1]) {
            connections_admit(&connections, descriptor, (struct account_name){"ada"}, handshake);
        } else {
            connections_refuse(&connections, descriptor);
        }
        assert_int_equal(connections_user(&connections, descriptor, handshake) != NULL,
                         is_admitted[handshake - 1]);
        connections_close(&connections, descriptor);
    }

    assert_null(connections_user(&connections, descriptor, 2));
    assert_string_equal(connections_user(&connections, descriptor, 3)->text, "ada");
    assert_null(connections_user(&connections, -1, 3));

    /* Nor do one admitted user's frames pass for the next one's. */
    connections_open(&connections, descriptor);
    connections_admit(&connections, descriptor, (struct account_name){"bob"}, 5);
    assert_null(connections_user(&connections, descriptor, 4));
    assert_string_equal(connections_user(&connections, descriptor, 5)->text, "bob");
    connections_free(&connections);
    close(descriptor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_socket_has_an_owner_only_while_a_process_holds_it),
        cmocka_unit_test(a_refused_users_frames_stay_refused_when_the_descriptor_is_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
