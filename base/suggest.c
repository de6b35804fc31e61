#include "base/suggest.h"

#include <stdint.h>
#include <string.h>

#include "base/bounds.h"

enum {
    LONGEST_NAME_BYTES = 64
};

static int fold(char letter)
{
    if (letter >= 'A' && letter <= 'Z') {
        return letter - 'A' + 'a';
    }
    return letter == '-' ? '_' : letter;
}

static bool alike(char a, char b)
{
    return fold(a) == fold(b);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t edits[LONGEST_NAME_BYTES + 1][LONGEST_NAME_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = size_min(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = size_min(best, edits[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1])) {
                best = size_min(best, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_size][b_size];
}

struct suggestion suggest_start(const char *typed)
{
    return (struct suggestion){.typed = typed, .distance = SIZE_MAX};
}

void suggest_offer(struct suggestion *suggestion, const char *name)
{
    size_t typed_size = strnlen(suggestion->typed, LONGEST_NAME_BYTES + 1);
    size_t name_size = strlen(name);
    if (typed_size > LONGEST_NAME_BYTES || name_size > LONGEST_NAME_BYTES) {
        return;
    }

    /* Close enough is a third of the letters wrong, or one name being the start of the other. */
    size_t distance = edit_distance(suggestion->typed, typed_size, name, name_size);
    size_t shared = size_min(typed_size, name_size);
    bool starts_alike = shared >= 3 && strncmp(suggestion->typed, name, shared) == 0;
    bool close = distance <= (typed_size + 2) / 3 && distance < typed_size;

    if ((close || starts_alike || distance == 0) && distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

bool suggest_fail(const struct suggestion *suggestion, const char *kind, enum error_code code,
                  struct error *error)
{
    if (suggestion->nearest == NULL) {
        return error_set(error, code, "unknown %s \"%s\"", kind, suggestion->typed);
    }
    return error_set(error, code, "unknown %s \"%s\"; did you mean \"%s\"?", kind,
                     suggestion->typed, suggestion->nearest);
}
