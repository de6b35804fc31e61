/* The environment variables that say where models are cached and how to reach the hub.
 * They mean what they do to huggingface_hub. Every returned string is the caller's to free(). */
#pragma once

#include <stdbool.h>

/* XDG_CACHE_HOME, else ~/.cache. */
char *environment_user_cache(void);

/* HF_HUB_CACHE, else HUGGINGFACE_HUB_CACHE, else HF_HOME/hub. */
char *environment_hub_cache(void);

/* HF_ENDPOINT, else huggingface.co; without a final slash. */
char *environment_hub_endpoint(void);

/* HF_TOKEN, else HUGGING_FACE_HUB_TOKEN, else the file that `hf auth login` writes. NULL when there
 * is none, and under HF_HUB_DISABLE_IMPLICIT_TOKEN. */
char *environment_hub_token(void);

/* "HF_HUB_OFFLINE" or "TRANSFORMERS_OFFLINE" if it forbids requests, else NULL. Not to be freed. */
const char *environment_hub_offline_variable(void);

/* SSL_CERT_FILE, else the system's file of trusted certificates, else NULL. Not to be freed. */
const char *environment_certificates(void);

/* HF_HUB_DOWNLOAD_TIMEOUT: how long the hub may stay silent during a download. */
long environment_hub_timeout_seconds(void);
