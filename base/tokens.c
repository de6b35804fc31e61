#include "base/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void token_list_reserve(struct token_list *list, size_t count)
{
    list->ids = memory_grow(list->ids, &list->capacity, count, sizeof *list->ids);
}

void token_list_push(struct token_list *list, token_id id)
{
    token_list_reserve(list, list->count + 1);
    list->ids[list->count++] = id;
}

void token_list_append(struct token_list *list, const token_id *ids, size_t count)
{
    if (count == 0) {
        return;
    }

    token_list_reserve(list, list->count + count);
    memcpy(list->ids + list->count, ids, count * sizeof *ids);
    list->count += count;
}

bool token_list_contains(const struct token_list *list, token_id id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->ids[i] == id) {
            return true;
        }
    }
    return false;
}

bool token_list_ends_with(const struct token_list *list, const token_id *ids, size_t count)
{
    if (count > list->count) {
        return false;
    }

    /* From the back, where a growing list is likeliest to differ. */
    for (size_t back = 1; back <= count; back++) {
        if (list->ids[list->count - back] != ids[count - back]) {
            return false;
        }
    }
    return true;
}

void token_list_free(struct token_list *list)
{
    free(list->ids);
    *list = (struct token_list){0};
}
