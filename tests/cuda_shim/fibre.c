/* A ucontext only starts a fibre, as swapcontext makes a system call each time. After that the
 * compiler's own jumps switch stacks, which neither the C library nor a sanitizer intercepts. */
#include "tests/cuda_shim/fibre.h"

#include <stdbool.h>
#include <ucontext.h>

#include "base/memory.h"

enum {
    STACK_BYTES = 64 << 10,
    JUMP_WORDS = 5,
};

struct fibre {
    void *inside[JUMP_WORDS];
    void *outside[JUMP_WORDS];
    bool has_started;
    ucontext_t start;
};

struct fibre *fibre_create(void (*body)(void))
{
    struct fibre *fibre = memory_allocate(1, sizeof *fibre);
    getcontext(&fibre->start);
    fibre->start.uc_stack.ss_sp = memory_allocate(STACK_BYTES, 1);
    fibre->start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&fibre->start, body, 0);
    return fibre;
}

/* It may not share a function with __builtin_setjmp. */
__attribute__((noinline)) static void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

void fibre_resume(struct fibre *fibre)
{
    if (__builtin_setjmp(fibre->outside) != 0) {
        return;
    }
    if (fibre->has_started) {
        jump(fibre->inside);
    }
    fibre->has_started = true;
    setcontext(&fibre->start);
}

void fibre_yield(struct fibre *fibre)
{
    if (__builtin_setjmp(fibre->inside) == 0) {
        jump(fibre->outside);
    }
}
