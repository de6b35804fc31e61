/* The calls to tools in a finished output. */
#pragma once

#include "decoding/output.h"
#include "decoding/request.h"
#include "grammar/tools/reply.h"

enum {
    TOOL_CALL_ID_SIZE = 9 /* letters and digits, as Mistral's templates insist */
};

struct tool_calls {
    struct tool_reply reply; /* with the bounds of its text within the output's */
    json_t *tools;
    struct hash origin;
};

/* For a request whose settings hold calls. */
void tool_calls_read(const struct decoder_request *request, const struct decoder_output *output,
                     struct tool_calls *out);

/* It depends on the tokens of the prompt and the output, and on nothing else. */
void tool_calls_id(const struct tool_calls *calls, size_t index, char out[TOOL_CALL_ID_SIZE + 1]);

void tool_calls_free(struct tool_calls *calls);
