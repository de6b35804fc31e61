#include "model/files/tensor_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void tensor_set_add(struct tensor_set *set, const struct tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        set->items =
            memory_grow(set->items, &set->capacity, set->count + 1, sizeof(struct tensor *));
        set->items[set->count++] = &tensors[i];
    }
}

static int compare_tensors(const void *left, const void *right)
{
    const struct tensor *a = *(const struct tensor *const *)left;
    const struct tensor *b = *(const struct tensor *const *)right;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : strcmp(a->path, b->path);
}

bool tensor_set_sort(struct tensor_set *set, struct error *error)
{
    if (set->count > 0) {
        qsort(set->items, set->count, sizeof(struct tensor *), compare_tensors);
    }

    for (size_t i = 1; i < set->count; i++) {
        const struct tensor *a = set->items[i - 1];
        const struct tensor *b = set->items[i];
        if (strcmp(a->name, b->name) != 0) {
            continue;
        }
        return a->path == b->path
                   ? error_set(error, ERROR_BAD_INPUT, "%s is in %s twice", a->name, a->path)
                   : error_set(error, ERROR_BAD_INPUT, "%s is in both %s and %s", a->name, a->path,
                               b->path);
    }
    return true;
}

static int compare_name(const void *name, const void *item)
{
    return strcmp(name, (*(const struct tensor *const *)item)->name);
}

const struct tensor *tensor_set_find(const struct tensor_set *set, const char *name)
{
    const struct tensor **found = set->count > 0 ? bsearch(name, set->items, set->count,
                                                           sizeof(struct tensor *), compare_name)
                                                 : NULL;
    return found != NULL ? *found : NULL;
}

void tensor_set_free(struct tensor_set *set)
{
    free(set->items);
}
