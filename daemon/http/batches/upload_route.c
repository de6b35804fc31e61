/* POST /v1/files: a multipart form, whose file goes to the disk as it arrives. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/atomic_file.h"
#include "base/bounds.h"
#include "base/memory.h"
#include "base/size_text.h"
#include "base/utf8.h"
#include "daemon/http/batches/access.h"
#include "daemon/http/batches/stored_file.h"
#include "daemon/http/route.h"

enum {
    PARSER_BYTES = 64 << 10,
    FORM_BYTES = 64 << 10, /* of the body, beside the file */
    FIELD_BYTES = 64,
    FILENAME_BYTES = 255,
    ROOM_CHECK_BYTES = 16 << 20,
};

enum field {
    FIELD_PURPOSE,
    FIELD_ANCHOR,
    FIELD_SECONDS,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {"purpose", "expires_after[anchor]",
                                                     "expires_after[seconds]"};

struct file_upload {
    struct MHD_PostProcessor *parser;
    uint64_t body_bytes;
    struct buffer fields[FIELD_COUNT];

    char *id;
    char *path;
    char *filename; /* NULL until the file begins */
    struct atomic_file content;
    uint64_t size_bytes;
};

static bool refuse_form(struct http_exchange *exchange, const char *cause)
{
    return http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_input",
                       "%s; send multipart/form-data with a `file` and the `purpose` \"batch\"",
                       cause);
}

static bool check_size(struct http_exchange *exchange, uint64_t size_bytes)
{
    size_t most = exchange->site->limits.file_bytes;
    return size_bytes <= most ||
           http_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "file_too_large",
                       "a file may have at most %s", size_text_format(most).text);
}

/* The size that a file has at least, in a body of that size. */
static uint64_t least_file_bytes(uint64_t body_bytes)
{
    return body_bytes - size_min(body_bytes, FORM_BYTES);
}

static bool check_room(struct http_exchange *exchange, uint64_t size_bytes,
                       uint64_t unwritten_bytes)
{
    struct catalog_usage usage;
    return access_check_quota(exchange, size_bytes, &usage) &&
           access_check_disk(exchange, unwritten_bytes);
}

static bool write_content(struct http_exchange *exchange, const char *bytes, size_t size)
{
    struct file_upload *upload = exchange->stream_state;
    uint64_t before = upload->size_bytes;
    upload->size_bytes += size;

    /* The size may not have been declared, and others may be filling the disk too. */
    bool is_time_to_check = upload->size_bytes / ROOM_CHECK_BYTES > before / ROOM_CHECK_BYTES;
    if (!check_size(exchange, upload->size_bytes) ||
        (is_time_to_check && !check_room(exchange, upload->size_bytes, size))) {
        return false;
    }

    if (fwrite(bytes, 1, size, upload->content.stream) != size) {
        struct error error;
        error_set_errno(&error, "writing %s", upload->path);
        return http_fail(exchange, &error);
    }
    return true;
}

static char *clean_filename(const char *given)
{
    struct buffer name = {0};
    const char *text = given && given[0] ? given : "upload";
    utf8_append_repaired(&name, text, strnlen(text, FILENAME_BYTES));
    return buffer_take(&name);
}

static bool take_file(struct http_exchange *exchange, const char *filename, const char *bytes,
                      uint64_t offset, size_t size)
{
    struct file_upload *upload = exchange->stream_state;
    if (offset != upload->size_bytes) {
        return refuse_form(exchange, "the form has several files");
    }
    if (!upload->filename) {
        upload->filename = clean_filename(filename);
    }
    return write_content(exchange, bytes, size);
}

static bool take_field(struct http_exchange *exchange, const char *name, const char *bytes,
                       size_t size)
{
    struct file_upload *upload = exchange->stream_state;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (strcmp(name, field_names[field]) == 0) {
            buffer_append(&upload->fields[field], bytes, size);
            return upload->fields[field].size <= FIELD_BYTES ||
                   refuse_form(exchange, "a field of the form is too long");
        }
    }
    return http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_input",
                       "the form has the unknown field \"%.100s\"", name);
}

static enum MHD_Result take_part(void *exchange, enum MHD_ValueKind kind, const char *name,
                                 const char *filename, const char *type, const char *encoding,
                                 const char *bytes, uint64_t offset, size_t size)
{
    (void)kind;
    (void)type;

    bool ok = false;
    if (encoding && strcasecmp(encoding, "binary") != 0 && strcasecmp(encoding, "8bit") != 0) {
        ok = refuse_form(exchange, "a part has a Content-Transfer-Encoding");
    } else if (name && strcmp(name, "file") == 0) {
        ok = take_file(exchange, filename, bytes, offset, size);
    } else {
        ok = take_field(exchange, name ? name : "", bytes, size);
    }
    return ok ? MHD_YES : MHD_NO;
}

static bool is_multipart(struct MHD_Connection *connection)
{
    const char *wanted = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;
    const char *type =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_TYPE);
    return type && strncasecmp(type, wanted, strlen(wanted)) == 0;
}

static void begin(struct http_exchange *exchange)
{
    struct file_upload *upload = memory_allocate(1, sizeof *upload);
    exchange->stream_state = upload;

    uint64_t least = least_file_bytes(exchange->declared_bytes);
    if (!check_size(exchange, least) || !check_room(exchange, least, least)) {
        return;
    }

    if (is_multipart(exchange->connection)) {
        upload->parser =
            MHD_create_post_processor(exchange->connection, PARSER_BYTES, take_part, exchange);
    }
    if (!upload->parser) {
        refuse_form(exchange, "the body is not a form");
        return;
    }

    struct error error;
    upload->id = catalog_new_id(exchange->site->catalog, "file-");
    upload->path = catalog_content_path(exchange->site->catalog, upload->id);
    if (!atomic_file_open(&upload->content, upload->path, &error)) {
        http_fail(exchange, &error);
    }
}

static void take(struct http_exchange *exchange, const char *bytes, size_t size)
{
    struct file_upload *upload = exchange->stream_state;
    upload->body_bytes += size;
    if (check_size(exchange, least_file_bytes(upload->body_bytes)) &&
        MHD_post_process(upload->parser, bytes, size) != MHD_YES) {
        refuse_form(exchange, "the form is malformed");
    }
}

static bool finish_form(struct http_exchange *exchange, int64_t *lifetime_seconds)
{
    struct file_upload *upload = exchange->stream_state;
    bool is_whole = MHD_destroy_post_processor(upload->parser) == MHD_YES;
    upload->parser = NULL;
    if (!is_whole) {
        return refuse_form(exchange, "the form breaks off");
    }
    if (upload->size_bytes == 0) {
        return refuse_form(exchange, upload->filename ? "the file is empty" : "there is no file");
    }
    if (strcmp(buffer_string(&upload->fields[FIELD_PURPOSE]), "batch") != 0) {
        return refuse_form(exchange, "files are kept only for batches");
    }

    const char *anchor = upload->fields[FIELD_ANCHOR].data;
    if (!anchor && !upload->fields[FIELD_SECONDS].data) {
        return true;
    }
    char *end = NULL;
    int64_t seconds = strtoll(buffer_string(&upload->fields[FIELD_SECONDS]), &end, 10);
    *lifetime_seconds = access_check_expiry(exchange, "expires_after", anchor, *end ? 0 : seconds);
    return *lifetime_seconds > 0;
}

/* The quota is checked again, since the owner's other uploads may have ended meanwhile. */
static bool keep(struct http_exchange *exchange, const json_t *record)
{
    struct file_upload *upload = exchange->stream_state;
    struct catalog *catalog = exchange->site->catalog;
    struct error error = {0};
    if (!atomic_file_commit(&upload->content, &error) || !catalog_flush_contents(catalog, &error)) {
        return http_fail(exchange, &error);
    }

    struct catalog_usage usage;
    bool ok = catalog_begin(catalog, &error) &&
              access_check_quota(exchange, upload->size_bytes, &usage) &&
              catalog_put(catalog, record, &error);
    return catalog_end(catalog, ok, &error) || http_fail(exchange, &error);
}

static void answer(struct http_exchange *exchange)
{
    struct file_upload *upload = exchange->stream_state;
    int64_t lifetime_seconds = 0;
    if (!finish_form(exchange, &lifetime_seconds)) {
        return;
    }

    json_t *record = stored_file_record(&(struct stored_file){
        .id = upload->id,
        .owner = exchange->caller.name,
        .filename = upload->filename,
        .purpose = "batch",
        .size_bytes = upload->size_bytes,
        .lifetime_seconds = lifetime_seconds,
    });
    if (keep(exchange, record)) {
        access_record(exchange, "upload_file", record);
        http_answer_json(exchange, json_incref(record));
    } else {
        catalog_remove_content(exchange->site->catalog, upload->id);
    }
    json_decref(record);
}

static void release(struct http_exchange *exchange)
{
    struct file_upload *upload = exchange->stream_state;
    if (upload->parser) {
        MHD_destroy_post_processor(upload->parser);
    }
    atomic_file_close(&upload->content);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        buffer_free(&upload->fields[field]);
    }
    free(upload->filename);
    free(upload->path);
    free(upload->id);
    free(upload);
}

static const struct http_stream stream = {begin, take, release};

const struct http_route route_upload_file = {"POST", "/v1/files", .stream = &stream,
                                             .answer = answer};
