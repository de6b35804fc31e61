/* Forced text: propose the tokenizer's own spelling of what a constraint leaves no choice about.
 * The model may spell it otherwise, so this is a guess like any other. */
#include "base/bounds.h"
#include "base/utf8.h"
#include "decoding/draft/drafter.h"
#include "decoding/settings/settings.h"

enum {
    MOST_FORCED_BYTES = 128
};

static bool is_chosen(const struct settings *settings)
{
    return settings_constraint_count(settings) > 0;
}

void drafter_propose_forced(const struct method *method, const struct sequence *sequence,
                            size_t depth, struct token_list *proposals)
{
    char text[MOST_FORCED_BYTES];
    size_t size = chain_forced_text(&method->chain, sequence, text, sizeof text);
    size = utf8_valid_prefix(text, size);
    if (size < 2) {
        return;
    }

    /* The last token is left out, because it may well merge with the text after it. */
    struct error ignored;
    const struct vocabulary *vocabulary = method->request.vocabulary;
    bool ok = vocabulary->encode(vocabulary, text, size, proposals, &ignored);
    proposals->count = ok && proposals->count > 0 ? size_min(proposals->count - 1, depth) : 0;
}

/* Forced text goes before every drafter's proposals, so this one has nothing to add. */
const struct drafter drafter_forced = {.name = "forced", .is_chosen = is_chosen};
