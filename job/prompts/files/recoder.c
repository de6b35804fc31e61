#include "job/prompts/files/recoder.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

enum {
    INPUT_BYTES = 4 << 10
};

struct recoder {
    FILE *source;
    const char *encoding;
    struct error *failure;
    iconv_t converter;
    uint64_t line;
    bool has_begun;

    char input[INPUT_BYTES];
    size_t input_size;
};

static ssize_t read_text(void *cookie, char *bytes, size_t size)
{
    struct recoder *state = cookie;
    char *out = bytes;
    while (out == bytes) {
        state->input_size += fread(state->input + state->input_size, 1,
                                   INPUT_BYTES - state->input_size, state->source);
        if (ferror(state->source)) {
            return -1;
        }

        /* Some encodings hold a letter back, in case an accent follows. */
        if (state->input_size == 0) {
            iconv(state->converter, NULL, NULL, &out, &size);
            break;
        }

        bool has_mark = !state->has_begun && utf8_mark_size(state->input, state->input_size) > 0;
        state->has_begun = true;

        char *in = state->input;
        iconv(state->converter, &in, &state->input_size, &out, &size);
        if (has_mark && utf8_mark_size(bytes, (size_t)(out - bytes)) == 0) {
            error_set(
                state->failure, ERROR_BAD_INPUT,
                "its byte order mark says that the file is UTF-8, not %s; leave out --encoding",
                state->encoding);
            return -1;
        }
        if (in == state->input && out == bytes) {
            error_set(state->failure, ERROR_BAD_INPUT,
                      "line %" PRIu64 " is not valid %s; is that the file's encoding?", state->line,
                      state->encoding);
            return -1;
        }
        memmove(state->input, in, state->input_size);
    }

    for (const char *at = bytes; at < out; at++) {
        state->line += *at == '\n';
    }
    return out - bytes;
}

static int close_stream(void *cookie)
{
    struct recoder *state = cookie;
    iconv_close(state->converter);
    free(state);
    return 0;
}

FILE *recoder_open(FILE *source, const char *encoding, struct error *failure, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        error_set(error, ERROR_BAD_INPUT,
                  "the encoding \"%s\" is unknown; `iconv -l` lists the names, such as "
                  "windows-1252 and utf-16",
                  encoding);
        return NULL;
    }

    struct recoder *state = memory_allocate(1, sizeof *state);
    state->source = source;
    state->encoding = encoding;
    state->failure = failure;
    state->converter = converter;
    state->line = 1;

    cookie_io_functions_t functions = {.read = read_text, .close = close_stream};
    FILE *stream = fopencookie(state, "r", functions);
    if (!stream) {
        error_set_errno(error, "opening a stream");
        close_stream(state);
    }
    return stream;
}
