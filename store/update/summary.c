#include "store/update/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "job/resume.h"
#include "job/resume_check.h"

static void append_changes(struct buffer *text, const Sheaf__JobHeader *was,
                           const Sheaf__JobHeader *now)
{
    struct buffer phrases = {0};
    char *changes = resume_check_describe(was, now);
    buffer_append_string(&phrases, changes ? changes : "");
    job_resume_describe_reading(was, now, &phrases);

    if (phrases.size > 0) {
        buffer_append_format(text, " (%s)", phrases.data);
    }
    free(changes);
    buffer_free(&phrases);
}

char *update_summary(const struct reuse *reuse, const Sheaf__JobHeader *header,
                     uint64_t kept_results, uint64_t missing_results)
{
    struct buffer text = {0};
    buffer_append_format(&text, "the update keeps %" PRIu64 " result%s and computes %" PRIu64,
                         kept_results, kept_results == 1 ? "" : "s", missing_results);

    const Sheaf__JobHeader *earlier = reuse_earlier_header(reuse);
    if (earlier->totals->done > kept_results) {
        buffer_append_format(&text, ", where the job had %" PRIu64, earlier->totals->done);
    }
    append_changes(&text, earlier, header);

    uint64_t moved = reuse_moved_rows(reuse);
    if (moved > 0) {
        buffer_append_format(&text,
                             "; %" PRIu64 " row%s moved and must be computed again, since a row "
                             "without an id is sampled by its number. Give rows an `id` field to "
                             "move them freely",
                             moved, moved == 1 ? " has" : "s have");
    }
    return buffer_take(&text);
}
