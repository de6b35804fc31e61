/* sheaf watermark-key: a new secret key for the `watermark` setting. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/display/terminal.h"
#include "decoding/watermark/key.h"

static int run(const struct arguments *arguments)
{
    (void)arguments;
    struct error error;
    struct hash key;
    if (getentropy(&key, sizeof key) != 0) {
        error_set_errno(&error, "drawing a key");
        return command_fail(&error);
    }

    char *path = watermark_key_save(key, &error);
    if (path == NULL) {
        return command_fail(&error);
    }

    terminal_say("the key is in %s and nowhere else; keep a copy, and keep it secret", path);
    puts(watermark_key_name(key).text);
    free(path);
    return STATUS_DONE;
}

const struct command command_watermark_key = {
    .name = "watermark-key",
    .summary = "make a secret key for watermarking text",
    .description = "Stores a new key in the folder $SHEAF_WATERMARK_KEYS, or else in "
                   "~/.config/sheaf/watermarks, and prints its name, which is no secret. Give that "
                   "as --watermark. Each host that generates or detects needs the file.",
    .example = "sheaf watermark-key",
    .run = run,
};
