/* The format of results.pb: the header and then each result, each after its length. */
#include "daemon/export/export.h"
#include "proto/framing.h"

static void write_header(const Sheaf__JobHeader *header, struct buffer *out)
{
    framing_append_delimited(out, &header->base);
}

static void write_result(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out)
{
    (void)header;
    framing_append_delimited(out, &result->base);
}

const struct export_format export_pb = {
    .name = "pb",
    .has_provenance = true,
    .write_header = write_header,
    .write_result = write_result,
};
