/* Unicode's Normalization Form C (UAX #15), as of Unicode 9, which is what `tokenizers` applies.
 *
 * Only runs of unicode_composable go to utf8proc. Unicode never changes how a character normalizes,
 * so every later version agrees on those, whichever the host has. */
#include <assert.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/steps/step.h"
#include "text/tokenizer/unicode.h"

enum {
    LONGEST_DECOMPOSITION = 4,
    OPTIONS = UTF8PROC_STABLE | UTF8PROC_COMPOSE,
};

/* Decomposed characters that wait to be composed. */
struct run {
    int32_t *characters;
    size_t count;
    size_t capacity;
};

struct mark {
    int32_t character;
    size_t position;
};

static int combining_class(int32_t character)
{
    return utf8proc_get_property(character)->combining_class;
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left;
    const struct mark *b = right;
    int by_class = combining_class(a->character) - combining_class(b->character);
    return by_class != 0 ? by_class : (a->position > b->position) - (a->position < b->position);
}

/* utf8proc's own sort takes quadratic time on a long run of marks. */
static void sort_marks(int32_t *characters, size_t count)
{
    struct mark *marks = memory_allocate(count, sizeof *marks);
    for (size_t i = 0; i < count; i++) {
        marks[i] = (struct mark){characters[i], i};
    }

    qsort(marks, count, sizeof *marks, compare_marks);
    for (size_t i = 0; i < count; i++) {
        characters[i] = marks[i].character;
    }
    free(marks);
}

static void order_canonically(struct run *run)
{
    for (size_t start = 0; start < run->count;) {
        size_t end = start;
        while (end < run->count && combining_class(run->characters[end]) != 0) {
            end++;
        }
        if (end - start > 1) {
            sort_marks(run->characters + start, end - start);
        }
        start = end + 1;
    }
}

static void add_decomposed(struct run *run, int32_t character)
{
    run->characters = memory_grow(run->characters, &run->capacity,
                                  run->count + LONGEST_DECOMPOSITION, sizeof *run->characters);
    utf8proc_ssize_t count =
        utf8proc_decompose_char(character, run->characters + run->count, LONGEST_DECOMPOSITION,
                                (utf8proc_option_t)OPTIONS, NULL);
    assert(count > 0 && count <= LONGEST_DECOMPOSITION);
    run->count += (size_t)count;
}

/* Appends the run, composed, and empties it. */
static void flush(struct run *run, struct buffer *out)
{
    if (run->count == 0) {
        return;
    }

    order_canonically(run);
    utf8proc_ssize_t count = utf8proc_normalize_utf32(run->characters, (utf8proc_ssize_t)run->count,
                                                      (utf8proc_option_t)OPTIONS);

    for (utf8proc_ssize_t i = 0; i < count; i++) {
        utf8_append_character(out, run->characters[i]);
    }
    run->count = 0;
}

static bool normalize(const struct step_call *call)
{
    struct piece text = pieces_get(call->in, 0);
    struct run run = {0};
    for (size_t end = 0; end < text.size;) {
        size_t start = end;
        int32_t character = utf8_next(text.bytes, &end);
        if (unicode_class_contains(&unicode_composable, character)) {
            add_decomposed(&run, character);
        } else {
            flush(&run, &call->out->bytes);
            buffer_append(&call->out->bytes, text.bytes + start, end - start);
        }
    }

    flush(&run, &call->out->bytes);
    pieces_close(call->out);
    free(run.characters);
    return true;
}

const struct step_kind normalizer_nfc = {
    .role = STAGE_NORMALIZER,
    .type = "NFC",
    .apply = normalize,
};
