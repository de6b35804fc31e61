/* One pass over a template, compiling or rendering it: its memory, its limits and its failures.
 *
 * All that a pass allocates is released together, and it holds nothing else. So a failure simply
 * jumps back to pass_run, and the interpreter is written as if nothing could fail. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum {
    PASS_STEP_LIMIT = 20 * 1000 * 1000,
    PASS_BYTES_PER_STEP = 8,
    PASS_DEPTH_LIMIT = 400,
    PASS_MEMORY_LIMIT_MIB = 256,
    PASS_TEXT_LIMIT_MIB = 32,
};

/* Zero-initialise it, apart from `error`. */
struct jinja_pass {
    struct error *error;
    int line;    /* of the template, for errors */
    bool raised; /* the failure is the template's own raise_exception */

    jmp_buf escape;
    size_t steps;
    int depth;
    struct pass_chunk *chunks;
    size_t memory_bytes;
};

/* Calls `work`; false when it failed. */
bool pass_run(struct jinja_pass *pass, void (*work)(struct jinja_pass *pass, void *context),
              void *context);

/* Frees all that was allocated. */
void pass_release(struct jinja_pass *pass);

/* End the pass: with a message that names the line, or with the template's own. */
_Noreturn void pass_fail(struct jinja_pass *pass, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void pass_raise(struct jinja_pass *pass, const char *message);

/* Zeroed room for `count` elements. */
void *pass_allocate(struct jinja_pass *pass, size_t count, size_t element_bytes)
    __attribute__((returns_nonnull));

/* Returns `array`, of `count` elements, or a copy of it that has room for `needed`. */
void *pass_grow(struct jinja_pass *pass, void *array, size_t count, size_t *capacity, size_t needed,
                size_t element_bytes);

/* Count work against the limit: so many steps, or one look at so many bytes. */
void pass_spend(struct jinja_pass *pass, size_t steps);
void pass_spend_bytes(struct jinja_pass *pass, size_t size);

/* These enclose whatever recurses, which bounds the stack. Entering costs a step. */
void pass_enter(struct jinja_pass *pass);
void pass_leave(struct jinja_pass *pass);
