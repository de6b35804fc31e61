#include "transport/zeromq/allow_list.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/utf8.h"

/* A key goes by the name of its file or, if that is no fit name, by its own text. */
static void add_key(struct allow_list *list, const struct key *key, enum peer_role role,
                    const char *name, size_t name_size)
{
    struct allowed_key allowed = {*key, role, {.proof = PROOF_KEY}};
    if (name_size > 0 && name_size <= PEER_NAME_BYTES && utf8_is_valid(name, name_size)) {
        memcpy(allowed.identity.name, name, name_size);
    } else {
        memcpy(allowed.identity.name, key->text, sizeof key->text);
    }

    list->keys = memory_grow(list->keys, &list->capacity, list->count + 1, sizeof *list->keys);
    list->keys[list->count++] = allowed;
}

static void note_errno(struct allow_list *list)
{
    list->lacked_descriptors |= errno == EMFILE || errno == ENFILE;
}

static void add_file(struct allow_list *list, const char *folder, const char *name,
                     enum peer_role role)
{
    char *path = memory_format("%s/%s", folder, name);
    struct key key;
    errno = 0;
    if (keys_read_file(path, &key, &list->flaw)) {
        add_key(list, &key, role, name, strlen(name) - strlen(".pub"));
    } else {
        note_errno(list);
    }
    free(path);
}

static void add_folder(struct allow_list *list, const char *server_folder, enum peer_role role)
{
    char *folder = keys_list_folder(server_folder, role);
    struct stat status;
    if (stat(folder, &status) == 0) {
        list->stamp = hash_chain(list->stamp, &status.st_mtim, sizeof status.st_mtim);
    }

    DIR *listing = opendir(folder);
    if (listing) {
        for (const struct dirent *entry; (entry = readdir(listing));) {
            if (fnmatch("*.pub", entry->d_name, FNM_PERIOD) == 0) {
                add_file(list, folder, entry->d_name, role);
            }
        }
        closedir(listing);
    } else if (errno != ENOENT) {
        note_errno(list);
        error_set_errno(&list->flaw, "reading %s", folder);
    }
    free(folder);
}

static int compare_keys(const void *left, const void *right)
{
    const struct allowed_key *a = left;
    const struct allowed_key *b = right;
    return strcmp(a->key.text, b->key.text);
}

/* Of a key's listings, the first gives its name: a client's, and then by the alphabet. */
static int compare_listings(const void *left, const void *right)
{
    const struct allowed_key *a = left;
    const struct allowed_key *b = right;
    if (compare_keys(a, b) != 0) {
        return compare_keys(a, b);
    }
    if (a->role != b->role) {
        return a->role == ROLE_CLIENT ? -1 : 1;
    }
    return strcmp(a->identity.name, b->identity.name);
}

static void merge_repeats(struct allow_list *list)
{
    size_t last = 0;
    for (size_t i = 1; i < list->count; i++) {
        if (compare_keys(&list->keys[last], &list->keys[i]) != 0) {
            list->keys[++last] = list->keys[i];
        } else if (list->keys[last].role != list->keys[i].role) {
            list->keys[last].role = ROLE_UNRESTRICTED;
        }
    }
    list->count = last + 1;
}

struct allow_list allow_list_read(const struct server_keys *server)
{
    struct allow_list list = {0};

    if (server->worker.text[0] != '\0') {
        add_key(&list, &server->worker, ROLE_WORKER, "", 0);
    }
    if (server->folder) {
        add_folder(&list, server->folder, ROLE_CLIENT);
        add_folder(&list, server->folder, ROLE_WORKER);
    }
    if (list.count > 0) {
        qsort(list.keys, list.count, sizeof *list.keys, compare_listings);
        merge_repeats(&list);
    }
    return list;
}

const struct allowed_key *allow_list_find(const struct allow_list *list, const struct key *key)
{
    if (list->count == 0) {
        return NULL;
    }

    struct allowed_key wanted = {.key = *key};
    return bsearch(&wanted, list->keys, list->count, sizeof wanted, compare_keys);
}

void allow_list_free(struct allow_list *list)
{
    free(list->keys);
    *list = (struct allow_list){0};
}
