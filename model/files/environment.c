#include "model/files/environment.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum {
    TOKEN_LIMIT_BYTES = 1 << 14,
    DEFAULT_TIMEOUT_SECONDS = 30,
};

/* An empty variable counts as unset. */
static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : otherwise;
}

/* Of a variable's two names, the one that counts. */
static const char *current_or_older(const char *current, const char *older)
{
    return variable_or(current, NULL) != NULL ? current : older;
}

static bool is_true(const char *name)
{
    static const char *const true_words[] = {"1", "true", "yes", "on"};

    for (size_t i = 0; i < ARRAY_LENGTH(true_words); i++) {
        if (strcasecmp(variable_or(name, ""), true_words[i]) == 0) {
            return true;
        }
    }
    return false;
}

static const char *home_folder(void)
{
    const char *home = variable_or("HOME", NULL);
    if (home != NULL) {
        return home;
    }

    const struct passwd *user = getpwuid(getuid());
    return user != NULL ? user->pw_dir : ".";
}

/* The path in a variable, else PARENT/CHILD. Frees `parent`. */
static char *path_or(const char *name, char *parent, const char *child)
{
    const char *value = variable_or(name, NULL);

    char *path = NULL;
    if (value == NULL) {
        path = memory_format("%s/%s", parent, child);
    } else if (strncmp(value, "~/", 2) == 0) {
        path = memory_format("%s%s", home_folder(), value + 1);
    } else {
        path = memory_copy_string(value);
    }

    free(parent);
    return path;
}

char *environment_user_cache(void)
{
    return path_or("XDG_CACHE_HOME", memory_copy_string(home_folder()), ".cache");
}

static char *hub_home(void)
{
    return path_or("HF_HOME", environment_user_cache(), "huggingface");
}

char *environment_hub_cache(void)
{
    return path_or(current_or_older("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), hub_home(), "hub");
}

char *environment_hub_endpoint(void)
{
    const char *endpoint = variable_or("HF_ENDPOINT", "https://huggingface.co");
    size_t length = strlen(endpoint);
    return memory_copy(endpoint, endpoint[length - 1] == '/' ? length - 1 : length);
}

static char *first_word(const char *text)
{
    static const char spaces[] = " \t\r\n";

    text += strspn(text, spaces);
    size_t length = strcspn(text, spaces);
    return length > 0 ? memory_copy(text, length) : NULL;
}

char *environment_hub_token(void)
{
    if (is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
        return NULL;
    }

    const char *name = current_or_older("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    char *token = first_word(variable_or(name, ""));
    if (token != NULL) {
        return token;
    }

    char *path = path_or("HF_TOKEN_PATH", hub_home(), "token");
    char *text = file_read_text(path, TOKEN_LIMIT_BYTES);
    token = first_word(text);
    free(text);
    free(path);
    return token;
}

const char *environment_hub_offline_variable(void)
{
    const char *name = current_or_older("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
    return is_true(name) ? name : NULL;
}

const char *environment_certificates(void)
{
    /* libcurl knows only the place on the system where it was built, and a wheel travels. */
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Gentoo */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* RHEL, Fedora, Amazon Linux */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };

    const char *named = getenv("SSL_CERT_FILE");
    if (named != NULL) {
        return named;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        if (file_exists(places[i])) {
            return places[i];
        }
    }
    return NULL;
}

long environment_hub_timeout_seconds(void)
{
    long seconds = strtol(variable_or("HF_HUB_DOWNLOAD_TIMEOUT", ""), NULL, 10);
    return seconds > 0 ? seconds : DEFAULT_TIMEOUT_SECONDS;
}
