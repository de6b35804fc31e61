/* Token ids, and growing lists of them. A zero-initialised list is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int32_t token_id;

struct token_list {
    token_id *ids;
    size_t count;
    size_t capacity;
};

/* Makes room for `count` ids in all, so that appending up to there does not allocate. */
void token_list_reserve(struct token_list *list, size_t count);

void token_list_push(struct token_list *list, token_id id);
void token_list_append(struct token_list *list, const token_id *ids, size_t count);
bool token_list_contains(const struct token_list *list, token_id id);
bool token_list_ends_with(const struct token_list *list, const token_id *ids, size_t count);
void token_list_free(struct token_list *list);
