/* How cluster/ reports to its caller, since it prints nothing for a person. Every callback must be
 * set, and is called on the caller's thread. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "model/files/hub.h"
#include "store/store.h"

struct listener {
    void (*note)(void *context, const char *message);
    void (*warn)(void *context, const char *message);

    /* `ready_ms` is when the first worker was ready, by clock_now_ms; 0 until then. */
    void (*progress)(void *context, struct totals totals, uint64_t ready_ms);

    /* The downloads or the computing have stopped, whether or not they succeeded. */
    void (*progress_ended)(void *context);
    void *context;

    struct hub_options download; /* has the callback for a download's progress */
};

/* Notes the text, unless it is empty, and frees it. */
static inline void listener_note_text(const struct listener *listener, struct buffer *text)
{
    if (text->size > 0) {
        listener->note(listener->context, text->data);
    }
    buffer_free(text);
}
