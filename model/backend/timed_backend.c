#include "model/backend/timed_backend.h"

#include "base/clock.h"

static const struct timed_backend *timed_backend_of(const struct backend *backend)
{
    return (const struct timed_backend *)backend->operations;
}

static void time_linear(struct backend *backend, const struct linear *linear,
                        enum epilogue epilogue, const struct activations *in,
                        struct activations *out)
{
    const struct timed_backend *timed = timed_backend_of(backend);
    uint64_t started_ns = clock_now_ns();
    timed->inner->linear(backend, linear, epilogue, in, out);
    timed->times->products_ns += clock_now_ns() - started_ns;
}

static void time_gated_linear(struct backend *backend, const struct gated_linear *linear,
                              const struct activations *in, struct activations *out)
{
    const struct timed_backend *timed = timed_backend_of(backend);
    uint64_t started_ns = clock_now_ns();
    timed->inner->gated_linear(backend, linear, in, out);
    timed->times->products_ns += clock_now_ns() - started_ns;
}

static void time_mix_experts(struct backend *backend, const struct experts *experts,
                             const struct activations *routes, enum epilogue epilogue,
                             const struct activations *in, struct activations *out)
{
    const struct timed_backend *timed = timed_backend_of(backend);
    uint64_t started_ns = clock_now_ns();
    timed->inner->mix_experts(backend, experts, routes, epilogue, in, out);
    timed->times->products_ns += clock_now_ns() - started_ns;
}

static void time_attend(struct backend *backend, const struct attention *attention,
                        struct activations *qkv, struct activations *out)
{
    const struct timed_backend *timed = timed_backend_of(backend);
    uint64_t started_ns = clock_now_ns();
    timed->inner->attend(backend, attention, qkv, out);
    timed->times->attention_ns += clock_now_ns() - started_ns;
}

static void time_convolve(struct backend *backend, const struct convolution *convolution,
                          const struct activations *in, struct activations *out)
{
    const struct timed_backend *timed = timed_backend_of(backend);
    uint64_t started_ns = clock_now_ns();
    timed->inner->convolve(backend, convolution, in, out);
    timed->times->attention_ns += clock_now_ns() - started_ns;
}

static void time_delta_rule(struct backend *backend, const struct delta_rule *rule,
                            const struct activations *in, struct activations *out)
{
    const struct timed_backend *timed = timed_backend_of(backend);
    uint64_t started_ns = clock_now_ns();
    timed->inner->delta_rule(backend, rule, in, out);
    timed->times->attention_ns += clock_now_ns() - started_ns;
}

void timed_backend_attach(struct timed_backend *timed, struct backend *backend,
                          struct operation_times *times)
{
    *timed = (struct timed_backend){
        .operations = *backend->operations,
        .inner = backend->operations,
        .times = times,
    };
    timed->operations.linear = time_linear;
    timed->operations.gated_linear = time_gated_linear;
    timed->operations.mix_experts = time_mix_experts;
    timed->operations.attend = time_attend;
    timed->operations.convolve = time_convolve;
    timed->operations.delta_rule = time_delta_rule;
    backend->operations = &timed->operations;
}
