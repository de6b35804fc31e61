/* An open prompt file, as its format sees it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "job/prompts/field_picker.h"
#include "job/spec.h"
#include "model/files/hub_options.h"

/* Receives warnings about rows that are valid, but probably not what the user meant. */
struct prompt_listener {
    void (*warn)(void *context, const char *message);
    void *context;

    const struct hub_options *download; /* shows a data set's download; may be NULL */
};

struct prompt_stream {
    const char *source; /* what messages call it */
    FILE *file;         /* its text, as UTF-8; NULL for a binary format */
    int descriptor;     /* only for a binary format */
    const struct job_spec *spec;
    const struct field_picker *picker;

    /* The fields that the file's folders give to its rows (partitions.h); may be NULL. */
    json_t *partitions;

    /* A format whose fields are named once, in a header, sets this so that warnings point there. */
    uint64_t header_line;

    /* A format whose columns have types lends an array of [name, type], from when it is opened. */
    const json_t *column_types;

    struct prompt_listener listener;
    json_t *warned_topics;
};

/* Warns only the first time that a topic comes up, since most rows of a file are alike. */
void prompt_stream_warn(const struct prompt_stream *stream, const char *topic, uint64_t line,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));
