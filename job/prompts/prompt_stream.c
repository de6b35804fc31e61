#include "job/prompts/prompt_stream.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"

void prompt_stream_warn(const struct prompt_stream *stream, const char *topic, uint64_t line,
                        const char *format, ...)
{
    if (!stream->listener.warn || json_object_get(stream->warned_topics, topic)) {
        return;
    }
    json_object_set_new(stream->warned_topics, topic, json_null());

    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char *message = memory_format("%s:%" PRIu64 ": %s", stream->source, line, text);
    stream->listener.warn(stream->listener.context, message);
    free(message);
}
