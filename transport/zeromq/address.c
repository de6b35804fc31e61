#include "transport/zeromq/address.h"

#include <unistd.h>

#include "transport/zeromq/socket.h"

bool address_read(const char *text, const struct connect_options *options, struct address *out,
                  struct error *error)
{
    *out = (struct address){.answer = ANSWER_NONE_YET};
    if (!endpoint_parse(text, &out->endpoint, error)) {
        return false;
    }
    if (!out->endpoint.is_ipc && out->endpoint.port == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "cannot connect to %s: give the port that the daemon logged", text);
    }

    out->checks_owner = out->endpoint.is_local && !options->keys;
    if (options->daemon_user && !out->checks_owner) {
        return error_set(error, ERROR_BAD_INPUT, "--daemon-user has no effect on %s, %s", text,
                         options->keys ? "where keys prove who listens"
                                       : "which is not a loopback address");
    }
    return socket_check_exposure(&out->endpoint, options->keys || options->is_insecure,
                                 "connect to", error);
}

/* A daemon that ends a handshake gives no reason. */
static void explain_hang_up(const struct address *address, bool has_keys, struct error *why)
{
    bool is_owner = geteuid() == 0 || (address->has_owner && address->owner == geteuid());
    struct buffer causes = {0};

    if (address->checks_owner && !is_owner) {
        buffer_append_format(&causes,
                             "does not admit the user %s, who neither started it nor is in its "
                             "--group; or it ",
                             account_name(geteuid()).text);
    }
    if (address->endpoint.is_ipc) {
        buffer_append_string(&causes, "is at its limit of open files; or it ");
    }
    error_set(why, ERROR_SYSTEM, "the daemon at %s %s%s", address->endpoint.text,
              buffer_string(&causes),
              has_keys ? "broke off the handshake: these are the wrong keys for it, or it runs "
                         "without keys"
                       : "wants keys, or is not Sheaf: give --keys DIR or set SHEAF_KEYS");
    buffer_free(&causes);
}

enum connection_state address_explain(const struct address *address, bool has_keys,
                                      struct error *why)
{
    const char *place = address->endpoint.text;

    switch (address->answer) {
    case ANSWER_WELCOME:
        return CONNECTION_UP;
    case ANSWER_NOBODY:
        error_set(why, ERROR_SYSTEM, "nothing listens at %s, or its host cannot be reached", place);
        return CONNECTION_ABSENT;
    case ANSWER_KEY_REFUSED:
        error_set(why, ERROR_SYSTEM,
                  "the daemon at %s refused this key: it is not on its list, or was revoked",
                  place);
        return CONNECTION_REFUSED;
    case ANSWER_HUNG_UP:
        explain_hang_up(address, has_keys, why);
        return CONNECTION_REFUSED;
    case ANSWER_FORBIDDEN:
        error_set(
            why, ERROR_SYSTEM,
            "%s does not admit the user %s: only whoever started the daemon, and its --group, "
            "may open that socket",
            place, account_name(geteuid()).text);
        return CONNECTION_REFUSED;
    case ANSWER_WRONG_OWNER:
        error_set(why, ERROR_SYSTEM,
                  "%s belongs to the user %s, so nothing was sent; if that is the daemon you mean, "
                  "name its user with --daemon-user or SHEAF_DAEMON_USER",
                  place, account_name(address->owner).text);
        return CONNECTION_REFUSED;
    case ANSWER_OWNER_UNKNOWN:
        error_set(
            why, ERROR_SYSTEM,
            "cannot tell who listens at %s, so nothing was sent (%s); use keys or an ipc path",
            place, address->why_no_owner.message);
        return CONNECTION_REFUSED;
    default:
        error_set(why, ERROR_SYSTEM, "no answer from %s", place);
        return CONNECTION_PENDING;
    }
}
