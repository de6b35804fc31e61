/* One address at which a peer looks for its coordinator, and what it found there. */
#pragma once

#include "transport/zeromq/accounts.h"
#include "transport/zeromq/zeromq.h"

/* The outcome of the last attempt to connect to an address, from least to most informative. */
enum answer {
    ANSWER_NOBODY,
    ANSWER_NONE_YET,
    ANSWER_HUNG_UP,
    ANSWER_OWNER_UNKNOWN,
    ANSWER_FORBIDDEN,
    ANSWER_WRONG_OWNER,
    ANSWER_KEY_REFUSED,
    ANSWER_WELCOME,
};

struct address {
    struct endpoint endpoint;
    enum answer answer;
    unsigned hang_ups;

    bool checks_owner;
    bool has_owner; /* the last one that was seen, if any */
    uid_t owner;
    struct error why_no_owner;
};

/* Fails for an endpoint that the options do not allow. */
bool address_read(const char *text, const struct connect_options *options, struct address *out,
                  struct error *error);

/* As transport_state. */
enum connection_state address_explain(const struct address *address, bool has_keys,
                                      struct error *why);
