#include "store/status.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "store/file_names.h"
#include "store/folder_lock.h"
#include "store/reader.h"

enum {
    SNAPSHOT_LIMIT_BYTES = 256 << 20
};

static json_t *message_json(const ProtobufCMessage *message);

/* The length of a field's name without any "_json". */
static size_t key_length(const ProtobufCFieldDescriptor *field)
{
    const char *suffix = strstr(field->name, "_json");
    return suffix == NULL ? strlen(field->name) : (size_t)(suffix - field->name);
}

/* NULL for an absent value. It knows the types that a header uses. */
static json_t *value_json(const ProtobufCFieldDescriptor *field, const void *value)
{
    if (field->type == PROTOBUF_C_TYPE_BOOL) {
        return json_boolean(*(const protobuf_c_boolean *)value);
    }
    if (field->type == PROTOBUF_C_TYPE_INT32) {
        return json_integer(*(const int32_t *)value);
    }
    if (field->type == PROTOBUF_C_TYPE_UINT32) {
        return json_integer(*(const uint32_t *)value);
    }
    if (field->type == PROTOBUF_C_TYPE_UINT64) {
        return json_integer((json_int_t) * (const uint64_t *)value);
    }

    assert(field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING);
    const void *target = *(const void *const *)value;
    if (target == NULL) {
        return NULL;
    }
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        return message_json(target);
    }
    bool holds_json = field->name[key_length(field)] != '\0';
    return holds_json ? json_loads(target, JSON_ALLOW_NUL, NULL) : json_string(target);
}

static json_t *field_json(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *value = (const char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        return value_json(field, value);
    }

    const void *quantifier = (const char *)message + field->quantifier_offset;
    const char *elements = *(const char *const *)value;
    size_t element_bytes = field->type == PROTOBUF_C_TYPE_INT32 ? sizeof(int32_t) : sizeof(void *);
    json_t *array = json_array();
    for (size_t i = 0; i < *(const size_t *)quantifier; i++) {
        json_array_append_new(array, value_json(field, elements + i * element_bytes));
    }
    return array;
}

static json_t *message_json(const ProtobufCMessage *message)
{
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        /* Those are hashes, of no use to a reader. */
        if (field->type == PROTOBUF_C_TYPE_FIXED64) {
            continue;
        }

        char *key = memory_copy(field->name, key_length(field));
        json_t *value = field_json(message, field);
        json_object_set_new(object, key, value == NULL ? json_null() : value);
        free(key);
    }
    return object;
}

static json_t *status_json(const Sheaf__JobHeader *header, bool is_held)
{
    const char *state = is_held ? "running" : "stopped";
    if (header->totals->done == header->totals->total) {
        state = "complete";
    }

    json_t *header_json = message_json(&header->base);
    json_t *status = json_pack("{s:s}", "state", state);
    json_object_update(status, json_object_get(header_json, "totals"));
    json_object_set_new(status, "header", header_json);
    return status;
}

bool status_write(const char *folder, const Sheaf__JobHeader *header, bool is_held,
                  struct error *error)
{
    json_t *status = status_json(header, is_held);
    char *json = json_to_text(status);
    struct buffer text = {0};
    json_append_for_output(&text, json, strlen(json));
    buffer_append_byte(&text, '\n');

    char *path = memory_format("%s/" STATUS_FILE, folder);
    bool ok = file_replace(path, text.data, text.size, error);

    free(path);
    buffer_free(&text);
    free(json);
    json_decref(status);
    return ok;
}

/* The first intake is one transaction, and the first snapshot follows it. */
static bool is_reading_prompts(const char *folder)
{
    return !file_exists_in(folder, STATUS_FILE) && file_exists_in(folder, DATABASE_FILE "-journal");
}

json_t *status_read(const char *folder, struct error *error)
{
    bool is_held = folder_lock_is_present(folder);
    if (is_held && is_reading_prompts(folder)) {
        return json_pack("{ss si si si si si si}", "state", "reading", "total", 0, "done", 0,
                         "failed", 0, "cut", 0, "prompt_tokens", 0, "completion_tokens", 0);
    }
    if (is_held) {
        char *path = memory_format("%s/" STATUS_FILE, folder);
        json_t *snapshot = json_read_file(path, SNAPSHOT_LIMIT_BYTES, JSON_ALLOW_NUL, error);
        free(path);
        if (snapshot != NULL) {
            return snapshot;
        }
    }

    struct reader *reader = reader_open(folder, error);
    if (reader == NULL) {
        return NULL;
    }
    json_t *status =
        reader_count_cut(reader, error) ? status_json(reader_header(reader), is_held) : NULL;
    reader_close(reader);
    return status;
}

static uint64_t count_of(const json_t *status, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(status, key));
}

struct totals status_totals(const json_t *status)
{
    struct totals totals = {
        .total = count_of(status, "total"),
        .done = count_of(status, "done"),
        .failed = count_of(status, "failed"),
        .cut = count_of(status, "cut"),
        .prompt_tokens = count_of(status, "prompt_tokens"),
        .completion_tokens = count_of(status, "completion_tokens"),
    };
    const char *digest = json_string_value(json_object_get(status, "digest"));
    if (digest) {
        hash_parse(digest, &totals.digest);
    }
    return totals;
}
