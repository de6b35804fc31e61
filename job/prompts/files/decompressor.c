/* It calls zlib and libzstd themselves: libarchive 3.6 does not check gzip's CRC, and so passes a
 * damaged file on as other text. */
#include "job/prompts/files/decompressor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "job/prompts/formats/registry.h"

enum {
    INPUT_BYTES = 64 << 10,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* zlib's way to ask for gzip's header */
};

struct decompressor {
    int descriptor;
    struct error *failure;

    /* Takes what it can of the input, and adds to `out`. False sets the failure. */
    bool (*step)(struct decompressor *state, ZSTD_outBuffer *out);
    bool is_within_frame;
    z_stream gzip;
    ZSTD_DStream *zstd;

    /* [start, end) has been read but not taken. */
    unsigned char input[INPUT_BYTES];
    size_t start;
    size_t end;
    bool is_at_end;
};

static bool copy(struct decompressor *state, ZSTD_outBuffer *out)
{
    out->pos = size_min(out->size, state->end - state->start);
    memcpy(out->dst, state->input + state->start, out->pos);
    state->start += out->pos;
    return true;
}

static bool step_gzip(struct decompressor *state, ZSTD_outBuffer *out)
{
    /* Files that were joined with `cat` have several members, and some writers pad with zeros. */
    z_stream *gzip = &state->gzip;
    if (!state->is_within_frame && state->input[state->start] == 0) {
        state->start++;
        return true;
    }
    if (!state->is_within_frame) {
        inflateReset(gzip);
    }

    gzip->next_in = state->input + state->start;
    gzip->avail_in = (uInt)(state->end - state->start);
    gzip->next_out = out->dst;
    gzip->avail_out = (uInt)out->size;
    int status = inflate(gzip, Z_NO_FLUSH);
    state->start = state->end - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    state->is_within_frame = status != Z_STREAM_END;

    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
           error_set(state->failure, ERROR_BAD_INPUT, "the gzip data is damaged: %s",
                     gzip->msg ? gzip->msg : zError(status));
}

static bool step_zstd(struct decompressor *state, ZSTD_outBuffer *out)
{
    ZSTD_inBuffer in = {state->input, state->end, state->start};
    size_t status = ZSTD_decompressStream(state->zstd, out, &in);
    state->start = in.pos;
    state->is_within_frame = status != 0;
    return !ZSTD_isError(status) ||
           error_set(state->failure, ERROR_BAD_INPUT, "the zstd data cannot be read: %s",
                     ZSTD_getErrorName(status));
}

static bool read_more(struct decompressor *state)
{
    ssize_t size = read(state->descriptor, state->input + state->end, INPUT_BYTES - state->end);
    state->end += size > 0 ? (size_t)size : 0;
    state->is_at_end = size == 0;
    return size >= 0;
}

static ssize_t read_bytes(void *cookie, char *bytes, size_t size)
{
    struct decompressor *state = cookie;
    ZSTD_outBuffer out = {0};
    out.dst = bytes;
    out.size = size_min(size, INPUT_BYTES);

    while (out.pos == 0) {
        if (state->start == state->end && !state->is_at_end) {
            state->start = state->end = 0;
            if (!read_more(state)) {
                return -1;
            }
        }

        bool has_input = state->start < state->end;
        if (!has_input && !state->is_within_frame) {
            return 0;
        }
        if (!state->step(state, &out)) {
            return -1;
        }
        if (!has_input && out.pos == 0 && state->is_within_frame) {
            error_set(state->failure, ERROR_BAD_INPUT, "the compressed file is cut short");
            return -1;
        }
    }
    return (ssize_t)out.pos;
}

static int close_stream(void *cookie)
{
    struct decompressor *state = cookie;
    inflateEnd(&state->gzip);
    ZSTD_freeDStream(state->zstd);
    free(state);
    return 0;
}

static const struct signature {
    const char *bytes;
    bool (*step)(struct decompressor *state, ZSTD_outBuffer *out);
    const char *refusal;
} signatures[] = {
    {"\x1F\x8B", step_gzip, NULL},
    {"\x28\xB5\x2F\xFD", step_zstd, NULL},
    {"\x50\x2A\x4D\x18", step_zstd, NULL}, /* pzstd begins with a frame to skip */
    {"PK\x03\x04", NULL, "this is a zip archive or a spreadsheet's workbook; " WORKBOOK_ADVICE},
    {"\xD0\xCF\x11\xE0", NULL, "this is a spreadsheet's workbook; " WORKBOOK_ADVICE},
    {"PAR1\x15", NULL, "this is Parquet; give --prompts-format parquet"},
};

/* It reads no more than it must, since a pipe's writer may be slow. */
static bool choose_step(struct decompressor *state, struct error *error)
{
    state->step = copy;
    for (size_t i = 0; i < ARRAY_LENGTH(signatures); i++) {
        const struct signature *signature = &signatures[i];
        size_t size = strlen(signature->bytes);
        while (state->end < size && !state->is_at_end &&
               memcmp(state->input, signature->bytes, state->end) == 0) {
            if (!read_more(state)) {
                return error_set_errno(error, "line 1");
            }
        }

        if (state->end >= size && memcmp(state->input, signature->bytes, size) == 0) {
            state->step = signature->step;
            return state->step || error_set(error, ERROR_BAD_INPUT, "%s", signature->refusal);
        }
    }
    return true;
}

static bool prepare_step(struct decompressor *state)
{
    if (state->step == step_gzip) {
        return inflateInit2(&state->gzip, GZIP_WINDOW_BITS) == Z_OK;
    }
    if (state->step == step_zstd) {
        state->zstd = ZSTD_createDStream();
        return state->zstd != NULL;
    }
    return true;
}

FILE *decompressor_open(int descriptor, struct error *failure, struct error *error)
{
    struct decompressor *state = memory_allocate(1, sizeof *state);
    state->descriptor = descriptor;
    state->failure = failure;
    if (!choose_step(state, error)) {
        close_stream(state);
        return NULL;
    }

    cookie_io_functions_t functions = {.read = read_bytes, .close = close_stream};
    FILE *stream = prepare_step(state) ? fopencookie(state, "r", functions) : NULL;
    if (!stream) {
        error_set(error, ERROR_OUT_OF_MEMORY, "there is no memory to read the file");
        close_stream(state);
    }
    return stream;
}
