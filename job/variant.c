#include "job/variant.h"

#include <assert.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "job/models/sealed_model.h"

Sheaf__Seal *variant_at(const Sheaf__Seal *seal, size_t index)
{
    assert(index < variant_count(seal));
    return index == 0 ? (Sheaf__Seal *)seal : seal->variants[index - 1];
}

static bool is_same_text(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

static bool asks_the_same(const Sheaf__Chat *decided, const Sheaf__Chat *chat, bool is_open)
{
    return decided && is_same_text(decided->system, chat->system) &&
           is_same_text(decided->template_kwargs_json, chat->template_kwargs_json) &&
           (decided->is_automatic != 0) == is_open &&
           (is_open || decided->wraps_prompts == chat->wraps_prompts);
}

const Sheaf__Seal *variant_find(const Sheaf__Seal *seal, const char *model, const Sheaf__Chat *chat,
                                bool leaves_chat_open)
{
    for (size_t i = 0; i < variant_count(seal); i++) {
        const Sheaf__Seal *variant = variant_at(seal, i);
        if (is_same_text(sealed_model_of_job(variant)->name, model) &&
            (!chat || asks_the_same(variant->chat, chat, leaves_chat_open))) {
            return variant;
        }
    }
    return NULL;
}

char *variant_list_models(const Sheaf__Seal *seal)
{
    struct buffer names = {0};
    for (size_t i = 0; i < variant_count(seal); i++) {
        const char *name = sealed_model_of_job(variant_at(seal, i))->name;
        if (variant_find(seal, name, NULL, false) == variant_at(seal, i)) {
            buffer_append_format(&names, "%s%s", i > 0 ? ", " : "", name);
        }
    }
    return buffer_take(&names);
}

uint64_t variant_template_hash(const char *template_text)
{
    return hash_bytes(template_text, strlen(template_text)).low;
}

static const Sheaf__RowPrompt *find_prompt(const Sheaf__Row *row, const Sheaf__Point *point)
{
    static const Sheaf__RowPrompt missing = {.fault = "the row was read without this template"};
    for (size_t i = 0; i < row->n_prompts; i++) {
        if (row->prompts[i]->template_hash == point->template_hash) {
            return row->prompts[i];
        }
    }
    return &missing;
}

Sheaf__Row variant_row(const Sheaf__Row *row, const Sheaf__Point *point)
{
    Sheaf__Row seen = *row;
    if (!point->template_text) {
        return seen;
    }

    const Sheaf__RowPrompt *own = find_prompt(row, point);
    seen.has_prompt = own->fault == NULL;
    seen.prompt = own->prompt;
    seen.has_frame_before_bytes = own->frame_before_bytes > 0;
    seen.frame_before_bytes = own->frame_before_bytes;
    seen.has_frame_after_bytes = own->frame_after_bytes > 0;
    seen.frame_after_bytes = own->frame_after_bytes;
    seen.n_field_bounds = own->n_field_bounds;
    seen.field_bounds = own->field_bounds;
    return seen;
}

const char *variant_row_fault(const Sheaf__Row *row, const Sheaf__Point *point)
{
    return point->template_text ? find_prompt(row, point)->fault : NULL;
}
