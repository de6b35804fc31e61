#include "model/backend/stopwatch.h"

#include "base/clock.h"

static const struct stopwatch *stopwatch_of(const struct backend *backend)
{
    return (const struct stopwatch *)backend->operations;
}

static void time_linear(struct backend *backend, const struct linear *linear, enum ending ending,
                        const struct activations *in, struct activations *out)
{
    const struct stopwatch *stopwatch = stopwatch_of(backend);
    uint64_t started_ns = clock_now_ns();
    stopwatch->timed->linear(backend, linear, ending, in, out);
    stopwatch->times->products_ns += clock_now_ns() - started_ns;
}

static void time_attend(struct backend *backend, const struct attention *attention,
                        struct activations *qkv, struct activations *out)
{
    const struct stopwatch *stopwatch = stopwatch_of(backend);
    uint64_t started_ns = clock_now_ns();
    stopwatch->timed->attend(backend, attention, qkv, out);
    stopwatch->times->attention_ns += clock_now_ns() - started_ns;
}

void stopwatch_attach(struct stopwatch *stopwatch, struct backend *backend,
                      struct operation_times *times)
{
    *stopwatch = (struct stopwatch){
        .operations = *backend->operations,
        .timed = backend->operations,
        .times = times,
    };
    stopwatch->operations.linear = time_linear;
    stopwatch->operations.attend = time_attend;
    backend->operations = &stopwatch->operations;
}
