#include "model/files/listing.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void add_files(json_t *files, const char *folder, const char *prefix, size_t depth)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);

    for (int i = 0; i < count; i++) {
        char *path = memory_format("%s/%s", folder, entries[i]->d_name);
        bool is_folder = file_is_folder(path);
        char *name = memory_format("%s%s%s", prefix, entries[i]->d_name, is_folder ? "/" : "");
        if (!is_folder) {
            json_array_append_new(files, json_string_nocheck(name));
        } else if (depth > 0) {
            add_files(files, path, name, depth - 1);
        }

        free(name);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

json_t *listing_of_folder(const char *folder, size_t depth)
{
    json_t *files = json_array();
    add_files(files, folder, "", depth);
    return files;
}
