/* A marker in a model's output, such as </think>, and finding it as the tokens come.
 *
 * Where the tokenizer has an added token for a part of a marker, only that token is that part:
 * ordinary tokens that spell it are text. The other parts are matched by their bytes, however the
 * model divides them into tokens. */
#pragma once

#include "grammar/vocabulary.h"

/* Zeroed, it is absent, and is never found. */
struct marker {
    struct token_list symbols; /* ids of added tokens, and bytes as from marker_byte_symbol */
    struct token_list tokens;  /* how the model usually writes it */

    /* For marker_expect: anything may come just before the last symbol. */
    bool takes_attributes;
};

static inline token_id marker_byte_symbol(char byte)
{
    return -1 - (token_id)(unsigned char)byte;
}

/* Zeroed at the start. */
struct marker_match {
    size_t symbols; /* how many of the marker's end the output so far */
    bool has_failed;
    size_t excess; /* once it is whole: the bytes of the last token that follow it */
};

void marker_free(struct marker *marker);

bool marker_is_whole(const struct marker *marker, const struct marker_match *match);

/* Whether the token is one of the marker's added tokens. */
bool marker_has_token(const struct marker *marker, token_id id);

/* Reads one more token, for a marker that may be anywhere. */
void marker_seek(const struct marker *marker, const struct vocabulary *vocabulary, token_id id,
                 struct marker_match *match);

/* The same for one that only white space may precede. The match fails at anything else. */
void marker_expect(const struct marker *marker, const struct vocabulary *vocabulary, token_id id,
                   struct marker_match *match);

/* How many bytes of ordinary tokens the match has taken, with its excess. */
size_t marker_matched_bytes(const struct marker *marker, const struct marker_match *match);
