/* Python's binary operators. Integers have 64 bits, and overflow is a failure. */
#pragma once

#include "text/chat/jinja/value.h"

enum operation {
    OPERATION_EQUAL,
    OPERATION_UNEQUAL,
    OPERATION_LESS,
    OPERATION_AT_MOST,
    OPERATION_GREATER,
    OPERATION_AT_LEAST,
    OPERATION_IN,
    OPERATION_NOT_IN,
    OPERATION_JOIN,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_FLOOR_DIVIDE,
    OPERATION_REMAINDER,
};

struct value operator_apply(struct jinja_pass *pass, enum operation operation, struct value left,
                            struct value right);
