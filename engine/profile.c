#include "engine/profile.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"

void profile_start_lap(struct profile *profile)
{
    profile->lap_started_ns = clock_now_ns();
}

void profile_end_lap(struct profile *profile, enum phase phase)
{
    uint64_t now_ns = clock_now_ns();
    profile->phase_ns[phase] += now_ns - profile->lap_started_ns;
    profile->lap_started_ns = now_ns;
}

static void append_count(struct buffer *text, const char *name, uint64_t count)
{
    buffer_append_format(text, " %s=%" PRIu64, name, count);
}

static void append_seconds(struct buffer *text, const char *name, uint64_t duration_ns)
{
    buffer_append_format(text, " %s_s=%.4f", name, (double)duration_ns / 1e9);
}

char *profile_format(const struct profile *profile)
{
    const uint64_t *phase_ns = profile->phase_ns;
    struct operation_times timed = profile->operations;
    struct buffer text = {0};
    buffer_append_string(&text, "profile:");

    append_seconds(&text, "products", timed.products_ns);
    append_seconds(&text, "attention", timed.attention_ns);
    append_seconds(&text, "other",
                   phase_ns[PHASE_FORWARD] - timed.products_ns - timed.attention_ns);
    append_seconds(&text, "waiting", phase_ns[PHASE_WAITING]);
    append_seconds(&text, "sampling", phase_ns[PHASE_SAMPLING]);
    append_seconds(&text, "scheduling", phase_ns[PHASE_SCHEDULING]);
    append_seconds(&text, "reporting", phase_ns[PHASE_REPORTING]);

    append_count(&text, "passes", profile->passes);
    append_count(&text, "rows", profile->rows);
    append_count(&text, "scored_rows", profile->scored_rows);
    append_count(&text, "shared_reads", profile->shared_reads);
    append_count(&text, "fetched_rows", profile->fetched_rows);
    append_count(&text, "cache_bytes", profile->peak_cache_bytes);
    return buffer_take(&text);
}
