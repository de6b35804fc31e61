/* logits MODEL BACKEND PRECISION ID...
 * Writes the logits of every position to standard output as raw floats, for the Python tests and
 * `scripts/bench accuracy`. */
#include <stdio.h>
#include <stdlib.h>

#include "base/host.h"
#include "tests/model/forward.h"

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: logits MODEL BACKEND PRECISION ID...\n", stderr);
        return 2;
    }

    struct token_list tokens = {0};
    for (int i = 4; i < argc; i++) {
        token_list_push(&tokens, (token_id)strtol(argv[i], NULL, 10));
    }

    struct error error;
    struct forward_result result;
    struct forward_options options = {argv[2], argv[3], isa_best(), host_cores(), .chunk = 100};
    bool ok = forward_run(argv[1], &options, &tokens, &result, &error);
    if (ok) {
        fwrite(result.logits, sizeof(float), tokens.count * result.shape.vocabulary_size, stdout);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }

    forward_result_free(&result);
    token_list_free(&tokens);
    return ok ? 0 : 1;
}
