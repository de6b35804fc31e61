#include "transport/keys.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"

#define SECRET_FILE "secret.key"
#define SERVER_FILE "server.pub"
#define BLANKS " \t\r\n"
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define Z85_CHARACTERS LETTERS_AND_DIGITS ".-:+=^!/*?&<>()[]{}@%$#"

enum {
    KEY_FILE_LIMIT_BYTES = 4096,
};

/* In memory */

static struct key new_secret(void)
{
    struct key public_key;
    struct key secret;
    int status = zmq_curve_keypair(public_key.text, secret.text);
    assert(status == 0);
    return secret;
}

struct key keys_public(const struct key *secret)
{
    struct key public_key;
    int status = zmq_curve_public(public_key.text, secret->text);
    assert(status == 0);
    return public_key;
}

void keys_generate(struct server_keys *server, struct peer_keys *worker)
{
    *server = (struct server_keys){.secret = new_secret()};
    *worker = (struct peer_keys){.secret = new_secret(), .server = keys_public(&server->secret)};
    server->worker = keys_public(&worker->secret);
}

/* Takes the key that starts `text`. */
static bool take_key(const char *text, struct key *out)
{
    if (strspn(text, Z85_CHARACTERS) < KEY_CHARACTERS) {
        return false;
    }

    uint8_t bytes[KEY_BYTES];
    memcpy(out->text, text, KEY_CHARACTERS);
    out->text[KEY_CHARACTERS] = '\0';
    return zmq_z85_decode(bytes, out->text) != NULL;
}

char *keys_format(const struct peer_keys *keys)
{
    return memory_format("%s%s", keys->secret.text, keys->server.text);
}

bool keys_parse(const char *text, struct peer_keys *out, struct error *error)
{
    if (strlen(text) != (size_t)2 * KEY_CHARACTERS || !take_key(text, &out->secret) ||
        !take_key(text + KEY_CHARACTERS, &out->server)) {
        return error_set(error, ERROR_BAD_INPUT, "not a pair of keys");
    }
    return true;
}

/* Reading */

static bool parse_file(const struct buffer *contents, struct key *out)
{
    const char *start = buffer_string(contents);
    const char *key = start + utf8_mark_size(start, contents->size);
    key += strspn(key, BLANKS);
    if (!take_key(key, out)) {
        return false;
    }

    const char *rest = key + KEY_CHARACTERS;
    return rest + strspn(rest, BLANKS) == start + contents->size;
}

bool keys_read_file(const char *path, struct key *out, struct error *error)
{
    struct buffer contents = {0};
    bool ok = file_read(path, KEY_FILE_LIMIT_BYTES, &contents, error);
    if (ok && !parse_file(&contents, out)) {
        ok = error_set(error, ERROR_BAD_INPUT,
                       "%s: not a key, which is one line of %d Z85 characters in ASCII", path,
                       KEY_CHARACTERS);
    }
    buffer_free(&contents);
    return ok;
}

static bool read_secret(const char *folder, struct key *out, struct error *error)
{
    if (!file_exists_in(folder, SECRET_FILE) && file_exists_in(folder, "server")) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s holds the keys of every role: give its folder server, client or "
                         "worker as --keys",
                         folder);
    }

    char *path = memory_format("%s/" SECRET_FILE, folder);
    bool ok = keys_read_file(path, out, error);

    struct stat status;
    if (ok && stat(path, &status) == 0 && (status.st_mode & S_IROTH)) {
        log_write(LOG_LEVEL_WARNING, "every user may read %s; protect it with chmod 600", path);
    }
    free(path);
    return ok;
}

bool keys_read_server(const char *folder, struct server_keys *out, struct error *error)
{
    *out = (struct server_keys){.folder = folder};
    if (file_exists_in(folder, SERVER_FILE)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s holds the keys of a client or worker: listening needs the folder "
                         "server as --keys",
                         folder);
    }
    return read_secret(folder, &out->secret, error);
}

bool keys_read_peer(const char *folder, struct peer_keys *out, struct error *error)
{
    if (!file_exists_in(folder, SERVER_FILE) && file_exists_in(folder, "workers")) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s holds the server's keys: connecting needs the folder client or "
                         "worker as --keys",
                         folder);
    }

    char *path = memory_format("%s/" SERVER_FILE, folder);
    bool ok = read_secret(folder, &out->secret, error) && keys_read_file(path, &out->server, error);
    free(path);
    return ok;
}

/* Writing */

static const char *role_word(enum peer_role role)
{
    assert(role == ROLE_CLIENT || role == ROLE_WORKER);
    return role == ROLE_CLIENT ? "client" : "worker";
}

char *keys_list_folder(const char *server_folder, enum peer_role role)
{
    return memory_format("%s/%ss", server_folder, role_word(role));
}

static bool check_absent(const char *folder, const char *name, struct error *error)
{
    return !file_exists_in(folder, name) ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s/%s exists, and keys are never overwritten; add a key under a new name "
                     "with --client NAME or --worker NAME",
                     folder, name);
}

static bool make_private_folder(const char *path, struct error *error)
{
    return mkdir(path, S_IRWXU) == 0 || error_set_errno(error, "making the folder %s", path);
}

static bool write_key(const char *folder, const char *name, struct key key, struct error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    bool ok = file >= 0 && dprintf(file, "%s\n", key.text) > 0 && fsync(file) == 0;
    if (!ok) {
        error_set_errno(error, "writing %s", path);
    }
    if (file >= 0) {
        close(file);
    }
    free(path);
    return ok;
}

/* Makes the peer's folder, called `home`, and last lists its key under `name`. */
static bool add_peer(const char *folder, enum peer_role role, const char *home, const char *name,
                     struct error *error)
{
    char *server_folder = memory_format("%s/server", folder);
    char *own_folder = memory_format("%s/%s", folder, home);
    char *list = keys_list_folder(server_folder, role);
    char *entry = memory_format("%s.pub", name);
    struct server_keys server;
    struct key secret = new_secret();

    bool ok = keys_read_server(server_folder, &server, error) &&
              check_absent(folder, home, error) && check_absent(list, entry, error) &&
              (file_is_folder(list) || make_private_folder(list, error)) &&
              make_private_folder(own_folder, error) &&
              write_key(own_folder, SECRET_FILE, secret, error) &&
              write_key(own_folder, SERVER_FILE, keys_public(&server.secret), error) &&
              write_key(list, entry, keys_public(&secret), error);

    free(entry);
    free(list);
    free(own_folder);
    free(server_folder);
    return ok;
}

bool keys_create(const char *folder, struct error *error)
{
    char *server_folder = memory_format("%s/server", folder);

    bool ok = check_absent(folder, "server", error) && check_absent(folder, "client", error) &&
              check_absent(folder, "worker", error) && file_make_folders(folder, error) &&
              make_private_folder(server_folder, error) &&
              write_key(server_folder, SECRET_FILE, new_secret(), error) &&
              add_peer(folder, ROLE_CLIENT, "client", KEYS_FIRST_CLIENT, error) &&
              add_peer(folder, ROLE_WORKER, "worker", "worker", error);

    free(server_folder);
    return ok;
}

bool keys_check_name(const char *name, struct error *error)
{
    size_t length = strspn(name, LETTERS_AND_DIGITS ".-_@");
    if (name[length] != '\0' || length > PEER_NAME_BYTES || strspn(name, LETTERS_AND_DIGITS) == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "bad name \"%.100s\": use up to %d letters, digits and . - _ @, "
                         "beginning with a letter or digit",
                         name, PEER_NAME_BYTES);
    }

    return true;
}

bool keys_add(const char *folder, enum peer_role role, const char *name, struct error *error)
{
    if (!keys_check_name(name, error)) {
        return false;
    }

    char *home = memory_format("%s-%s", role_word(role), name);
    bool ok = add_peer(folder, role, home, name, error);
    free(home);
    return ok;
}
