/* A device for tests: the native backend, doing nothing until a pass is awaited. What the host
 * reads is NaN before then, and is freed when its slot is next used. In `sheaf_deferred` it takes
 * the place of every backend. These variables shape it:
 *
 *     DEFERRED_FREE_BYTES   its memory for caches
 *     DEFERRED_LISTED       the most tokens of a summary
 *     DEFERRED_PASSES       how many passes succeed
 *     DEFERRED_READS        how many reads of a row succeed
 *
 * At the end it logs how many passes began while another was in flight. */
#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "model/backend/cpu/cache.h"
#include "model/backend/cpu/native.h"
#include "tests/decoding/summary.h"
#include "tests/tools/deferred/queue.h"

struct slot {
    const struct pass *pass; /* while it is in flight */
    size_t calls_end;        /* how many of the queue's calls complete it */

    float *hidden;
    float *logits;
    size_t logits_stride;
    size_t vocabulary_size;
    struct logit_summary *summaries;
};

struct device {
    struct queue queue;
    struct backend_operations operations;
    struct backend *native;

    struct slot slots[PASS_SLOTS];
    struct slot *current;
    size_t passes;
    size_t overlaps;
    atomic_size_t reads;
};

static size_t variable(const char *name, size_t otherwise)
{
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : otherwise;
}

static struct device *device_of(struct backend *backend)
{
    return (struct device *)backend;
}

static void clear_slot(struct slot *slot)
{
    free(slot->hidden);
    free(slot->logits);
    free(slot->summaries);
    *slot = (struct slot){0};
}

static void close_device(struct backend *backend)
{
    struct device *device = device_of(backend);
    log_write(LOG_LEVEL_INFO, "profile: overlaps=%zu", device->overlaps);

    for (size_t i = 0; i < PASS_SLOTS; i++) {
        clear_slot(&device->slots[i]);
    }
    device->native->operations->close(device->native);
    free(device->queue.calls);
    free(device);
}

static const struct matrix *load_matrix(struct backend *backend, const struct matrix_source *source,
                                        struct error *error)
{
    struct backend *native = device_of(backend)->native;
    const struct matrix *matrix = native->operations->load_matrix(native, source, error);
    backend->allocated_bytes = native->allocated_bytes;
    return matrix;
}

static const float *load_vector(struct backend *backend, const float *values, size_t size,
                                struct error *error)
{
    struct backend *native = device_of(backend)->native;
    return native->operations->load_vector(native, values, size, error);
}

static bool allocate(struct backend *backend, size_t max_rows, size_t width,
                     struct activations *out, struct error *error)
{
    struct backend *native = device_of(backend)->native;
    return native->operations->allocate(native, max_rows, width, out, error);
}

static bool free_bytes(struct backend *backend, size_t *out, struct error *error)
{
    (void)backend;
    (void)error;
    *out = variable("DEFERRED_FREE_BYTES", 64 << 20);
    return true;
}

static bool open_cache(struct backend *backend, size_t group, const struct attention_shape *shape,
                       size_t block_count, struct error *error)
{
    struct backend *native = device_of(backend)->native;
    return native->operations->open_cache(native, group, shape, block_count, error);
}

static void begin(struct backend *backend, const struct pass *pass)
{
    struct device *device = device_of(backend);
    device->overlaps += device->slots[1 - pass->slot].pass != NULL;
    device->current = &device->slots[pass->slot];
    assert(device->current->pass == NULL);

    clear_slot(device->current);
    device->current->pass = pass;
    queue_push(backend, (struct call){CALL_BEGIN, .pass = pass});
}

static void *allocate_spoilt(size_t count, size_t size)
{
    return memset(memory_allocate(count, size), 0xFF, count * size);
}

static float *copy_later(struct backend *backend, const struct activations *in, size_t rows)
{
    float *copy = allocate_spoilt(rows * in->stride, sizeof *copy);
    queue_push(backend, (struct call){CALL_READ, .in = in, .copy = copy});
    return copy;
}

static const float *read_hidden(struct backend *backend, const struct activations *activations)
{
    struct slot *slot = device_of(backend)->current;
    slot->hidden = copy_later(backend, activations, slot->pass->output_count);
    return slot->hidden;
}

static const struct logit_summary *summarise(struct backend *backend,
                                             const struct activations *logits)
{
    struct device *device = device_of(backend);
    struct slot *slot = device->current;
    slot->logits = copy_later(backend, logits, slot->pass->scored_count);
    slot->logits_stride = logits->stride;
    slot->vocabulary_size = logits->width;
    slot->summaries = allocate_spoilt(slot->pass->scored_count, sizeof *slot->summaries);
    slot->calls_end = device->queue.count;
    return slot->summaries;
}

static bool finish(struct backend *backend, size_t index, struct error *error)
{
    struct device *device = device_of(backend);
    struct slot *slot = &device->slots[index];
    struct slot *other = &device->slots[1 - index];
    assert(slot->pass != NULL && (other->pass == NULL || other->calls_end > slot->calls_end));
    if (device->passes++ >= variable("DEFERRED_PASSES", SIZE_MAX)) {
        return error_set(error, ERROR_SYSTEM, "the device failed in a pass");
    }

    queue_run(&device->queue, slot->calls_end, device->native);
    other->calls_end -= other->pass != NULL ? slot->calls_end : 0;

    size_t listed = variable("DEFERRED_LISTED", SUMMARY_MAX_TOKENS);
    for (size_t row = 0; row < slot->pass->scored_count; row++) {
        summary_make(slot->logits + row * slot->logits_stride, slot->vocabulary_size,
                     slot->pass->named[row], listed, &slot->summaries[row]);
    }
    slot->pass = NULL;
    return device->native->operations->finish(device->native, 0, error);
}

static const float *read_row(struct backend *backend, size_t index, size_t row, struct error *error)
{
    struct device *device = device_of(backend);
    const struct slot *slot = &device->slots[index];
    assert(slot->pass == NULL);

    if (device->reads++ >= variable("DEFERRED_READS", SIZE_MAX)) {
        error_set(error, ERROR_SYSTEM, "the device failed in a read");
        return NULL;
    }
    return slot->logits + row * slot->logits_stride;
}

static struct backend *open_device(const struct backend_options *options, struct error *error)
{
    struct device *device = memory_allocate(1, sizeof *device);
    device->native = backend_native.open(options, error);
    device->operations = (struct backend_operations){
        .close = close_device,
        .load_matrix = load_matrix,
        .load_vector = load_vector,
        .allocate = allocate,
        .open_cache = open_cache,
        .begin = begin,
        .read = read_hidden,
        .finish = finish,
        .free_bytes = free_bytes,
        .summarise = summarise,
        .read_row = read_row,
    };
    queue_offer(&device->operations);
    device->queue.backend.operations = &device->operations;
    return &device->queue.backend;
}

/* The linker's --wrap sends the program's calls of backend_find here. */
const struct backend_kind *find_device(const char *name, const char *precision,
                                       struct error *error) __asm__("__wrap_backend_find");

const struct backend_kind *find_device(const char *name, const char *precision, struct error *error)
{
    (void)name;
    (void)precision;
    (void)error;
    static const struct backend_kind kind = {
        .name = "native",
        .precision = "f32",
        .is_device = true,
        .block_bytes = cpu_cache_block_bytes,
        .open = open_device,
    };
    return &kind;
}
