/* Turns each run of byte tokens, such as <0xC3> <0xA9>, into its bytes. They are kept even when
 * they are not whole characters, where `tokenizers` writes U+FFFD for each. */
#include <ctype.h>
#include <stdlib.h>

#include "text/tokenizer/steps/step.h"

enum {
    BYTE_TOKEN_SIZE = sizeof "<0x00>" - 1,
    HEXADECIMAL = 16,
};

static bool read_byte(struct piece token, char *byte)
{
    const struct piece opening = {"<0x", 3};
    if (token.size != BYTE_TOKEN_SIZE || !piece_starts_with(token, opening)) {
        return false;
    }

    const char *digits = token.bytes + opening.size;
    if (!isxdigit((unsigned char)digits[0]) || !isxdigit((unsigned char)digits[1]) ||
        digits[2] != '>') {
        return false;
    }
    *byte = (char)strtol(digits, NULL, HEXADECIMAL);
    return true;
}

static bool decode(const struct step_call *call)
{
    bool in_run = false;
    for (size_t i = 0; i < call->in->count; i++) {
        struct piece token = pieces_get(call->in, i);
        char byte = 0;
        if (read_byte(token, &byte)) {
            buffer_append_byte(&call->out->bytes, byte);
            in_run = true;
            continue;
        }

        if (in_run) {
            pieces_close(call->out);
        }
        pieces_push(call->out, token);
        in_run = false;
    }

    if (in_run) {
        pieces_close(call->out);
    }
    return true;
}

const struct step_kind decoder_byte_fallback = {
    .role = STAGE_DECODER,
    .type = "ByteFallback",
    .apply = decode,
};
