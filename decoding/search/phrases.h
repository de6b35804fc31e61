/* The phrases of force_words as tokens, and how far an output is from holding them all.
 *
 * An entry of force_words is met by any one of its spellings: each of its phrases after a space,
 * and as it is written. It must not be part of a longer word. A set of entries is a mask, with a
 * bit for each. */
#pragma once

#include "decoding/sequence.h"

struct spelling {
    struct token_list tokens;
    size_t entry;

    /* Whether it has a letter or digit at that end, and so must not touch another there. */
    bool begins_word;
    bool ends_word;
};

struct phrases {
    const struct decoder_request *request;
    struct spelling *spellings;
    size_t spelling_count;
    size_t spelling_capacity;
    size_t token_count; /* of all the spellings */

    /* For each entry: the tokens of its shortest spelling that may follow anything. */
    size_t costs[SETTINGS_MAX_PHRASES];
    size_t entry_count;
};

/* What a sequence has met. */
struct phrase_marks {
    uint32_t met;
    uint32_t pending; /* of those, the ones that the next token undoes if it lengthens the word */
};

struct phrase_progress {
    struct phrase_marks marks;
    size_t remaining; /* so many more tokens are enough to meet the other entries */
};

/* Free the phrases even when this fails. */
bool phrases_init(struct phrases *phrases, const struct decoder_request *request,
                  struct error *error);
void phrases_free(struct phrases *phrases);

/* The sum of the costs of the entries outside `met`. */
size_t phrases_cost(const struct phrases *phrases, uint32_t met);

/* The progress of a sequence with these marks, once it takes `next`. Only output counts. */
struct phrase_progress phrases_progress(const struct phrases *phrases,
                                        const struct sequence *sequence, struct phrase_marks marks,
                                        token_id next);

/* Whether a token begins with a letter or digit. */
bool phrases_lengthens_word(const struct phrases *phrases, token_id id);

/* Lists the tokens that begin or continue a spelling of an unmet entry, and returns their count.
 * One may be listed twice; `out` needs room for `token_count`. */
size_t phrases_advancing(const struct phrases *phrases, const struct sequence *sequence,
                         uint32_t met, token_id *out);

/* Whether the text holds every entry. A stop string or stop token may have cut one short. */
bool phrases_are_in_text(const struct phrases *phrases, const struct buffer *text);
