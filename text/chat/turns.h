/* How a chat template marks its turns, found by rendering a few small conversations with it. */
#pragma once

#include <jansson.h>

#include "base/tokens.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

/* A field stays empty if the template fails on the conversation that would show it. */
struct chat_turns {
    /* An array of the ways in which a rendered conversation begins, with and without its BOS. */
    json_t *openings;

    /* The added tokens that close the assistant's turn or open the next. The first is the one with
     * which a model ends its reply. */
    struct token_list boundary;

    bool drops_system_message;
};

/* `template` may be NULL, and so may `bos`, the spelling of the model's start token. */
struct chat_turns chat_turns_find(const struct chat_template *template,
                                  const struct tokenizer *tokenizer, const char *bos);

void chat_turns_free(struct chat_turns *turns);
