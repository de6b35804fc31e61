#include "decoding/marker.h"

#include <ctype.h>

void marker_free(struct marker *marker)
{
    token_list_free(&marker->symbols);
    token_list_free(&marker->tokens);
}

bool marker_is_whole(const struct marker *marker, const struct marker_match *match)
{
    return match->symbols > 0 && match->symbols == marker->symbols.count;
}

bool marker_has_token(const struct marker *marker, token_id id)
{
    return token_list_contains(&marker->symbols, id);
}

/* No marker begins again inside itself, so a match that breaks can only restart at this symbol. */
static void seek_symbol(const struct marker *marker, token_id symbol, struct marker_match *match)
{
    const token_id *symbols = marker->symbols.ids;
    match->symbols = symbol == symbols[match->symbols] ? match->symbols + 1 : symbol == symbols[0];
}

void marker_seek(const struct marker *marker, const struct vocabulary *vocabulary, token_id id,
                 struct marker_match *match)
{
    if (marker->symbols.count == 0) {
        return;
    }

    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    if (size == 0 || marker_has_token(marker, id)) {
        seek_symbol(marker, id, match);
        return;
    }

    size_t used = 0;
    while (used < size && !marker_is_whole(marker, match)) {
        seek_symbol(marker, marker_byte_symbol(bytes[used++]), match);
    }
    match->excess = size - used;
}

static void expect_symbol(const struct marker *marker, token_id symbol, struct marker_match *match)
{
    if (symbol == marker->symbols.ids[match->symbols]) {
        match->symbols++;
    } else if (!marker->takes_attributes || match->symbols + 1 < marker->symbols.count) {
        *match = (struct marker_match){.has_failed = true};
    }
}

void marker_expect(const struct marker *marker, const struct vocabulary *vocabulary, token_id id,
                   struct marker_match *match)
{
    match->has_failed |= marker->symbols.count == 0;
    if (match->has_failed) {
        return;
    }

    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    if (size == 0 || marker_has_token(marker, id)) {
        expect_symbol(marker, id, match);
        return;
    }

    size_t used = 0;
    for (; used < size && !match->has_failed && !marker_is_whole(marker, match); used++) {
        if (match->symbols > 0 || !isspace((unsigned char)bytes[used])) {
            expect_symbol(marker, marker_byte_symbol(bytes[used]), match);
        }
    }
    match->excess = size - used;
}

size_t marker_matched_bytes(const struct marker *marker, const struct marker_match *match)
{
    size_t count = match->excess;
    for (size_t i = 0; i < match->symbols; i++) {
        count += marker->symbols.ids[i] < 0;
    }
    return count;
}
