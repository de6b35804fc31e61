#include "job/row.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <jansson.h>

#include "base/bounds.h"
#include "base/utf8.h"

/* Each field that is present goes in under its number in row.proto, so a row's hash stays the same
 * when the schema gains fields. */
static struct hash add_field(struct hash hash, uint64_t number, const void *bytes, size_t size)
{
    return hash_chain(hash_chain_number(hash, number), bytes, size);
}

static struct hash add_string(struct hash hash, uint64_t number, const char *text)
{
    return text ? add_field(hash, number, text, strlen(text)) : hash;
}

static struct hash add_number(struct hash hash, uint64_t number, uint64_t value)
{
    return value > 0 ? hash_chain_number(hash_chain_number(hash, number), value) : hash;
}

static struct hash add_continuation(struct hash hash, const Sheaf__Continuation *continuation)
{
    if (!continuation) {
        return hash;
    }

    hash = hash_chain_number(hash, 10);
    if (continuation->has_text) {
        return add_field(hash, 1, continuation->text.data, continuation->text.len);
    }
    size_t size = continuation->n_token_ids * sizeof *continuation->token_ids;
    return add_field(hash, 2, continuation->token_ids, size);
}

struct hash row_hash(const Sheaf__Row *row)
{
    struct hash hash = add_string((struct hash){0}, 3, row->id);
    if (row->has_prompt) {
        hash = add_field(hash, 4, row->prompt.data, row->prompt.len);
    }
    if (row->n_prompt_token_ids > 0) {
        size_t size = row->n_prompt_token_ids * sizeof *row->prompt_token_ids;
        hash = add_field(hash, 5, row->prompt_token_ids, size);
    }
    hash = add_continuation(hash, row->continuation);
    if (row->has_negative_prompt) {
        hash = add_field(hash, 9, row->negative_prompt.data, row->negative_prompt.len);
    }
    hash = add_number(hash, 11, row->frame_before_bytes);
    hash = add_number(hash, 12, row->frame_after_bytes);
    hash = add_string(hash, 13, row->request_url);
    hash = add_number(hash, 14, row->echo != 0);
    hash = add_string(hash, 15, row->messages_json);
    hash = add_string(hash, 16, row->chat_template_kwargs_json);
    hash = add_number(hash, 30, row->lists_prompt_logprobs != 0);
    hash = add_string(hash, 31, row->repeated_json);
    hash = add_number(hash, 32, row->prompt_count);
    hash = add_number(hash, 33, row->prompt_number);
    hash = add_string(hash, 6, row->settings_json);
    hash = add_string(hash, 7, row->meta_json);
    return add_string(hash, 8, row->error ? row->error->code : NULL);
}

bool row_has_default_id(const Sheaf__Row *row)
{
    char number[sizeof "18446744073709551615"];
    snprintf(number, sizeof number, "%" PRIu64, row->index);
    return strcmp(row->id, number) == 0;
}

struct row_id_suffix row_id_suffix_of(uint32_t prompt_number)
{
    struct row_id_suffix suffix = {0};
    if (prompt_number > 0) {
        snprintf(suffix.text, sizeof suffix.text, "[%" PRIu32 "]", prompt_number);
    }
    return suffix;
}

size_t row_request_id_size(const Sheaf__Row *row)
{
    size_t size = strlen(row->id);
    return size - size_min(size, strlen(row_id_suffix_of(row->prompt_number).text));
}

struct row_place row_place_of(const Sheaf__Row *row)
{
    struct row_place place;
    const char *file = row->file ? row->file : "";
    size_t room = sizeof place.text - sizeof ": line 18446744073709551615, prompt 4294967296";
    int size = (int)utf8_valid_prefix(file, strnlen(file, room));
    if (row->line == ROW_NO_LINE) {
        snprintf(place.text, sizeof place.text, "request");
    } else {
        snprintf(place.text, sizeof place.text, "%.*s%sline %" PRIu64, size, file,
                 size > 0 ? ": " : "", row->line);
    }

    if (row->prompt_count > 0) {
        size_t used = strlen(place.text);
        snprintf(place.text + used, sizeof place.text - used, ", prompt %" PRIu32,
                 row->prompt_number + 1);
    }
    return place;
}

json_t *row_settings(const Sheaf__Row *row)
{
    return row->settings_json ? json_loads(row->settings_json, JSON_ALLOW_NUL, NULL) : NULL;
}

bool row_overrides(const Sheaf__Row *row, const char *setting)
{
    json_t *overrides = row_settings(row);
    bool found = json_object_get(overrides, setting) != NULL;
    json_decref(overrides);
    return found;
}
