#include "cli/flags/tokenizer_flag.h"

#include <stdlib.h>

#include "job/path.h"
#include "model/files/adapter.h"
#include "model/files/checkpoint.h"

/* For an adapter that has no tokenizer of its own. */
static struct checkpoint *open_base(const char *name, struct error *error)
{
    struct adapter *adapter = adapter_open(name, NULL, error);
    char *base = adapter != NULL ? adapter_config_base(adapter->config) : NULL;
    struct checkpoint *checkpoint =
        base != NULL ? checkpoint_open_tokenizer(base, NULL, error) : NULL;
    if (base != NULL && checkpoint == NULL) {
        error_prefix(error, "the base of the adapter %s", name);
    }

    free(base);
    adapter_close(adapter);
    return checkpoint;
}

struct tokenizer *tokenizer_flag_open(const char *model, struct error *error)
{
    char *name = path_resolve_model(model, NULL);
    struct checkpoint *checkpoint = checkpoint_open_tokenizer(name, NULL, error);
    if (checkpoint == NULL && error->code == ERROR_BAD_INPUT && adapter_exists(name, NULL)) {
        checkpoint = open_base(name, error);
    }
    free(name);
    if (checkpoint == NULL) {
        return NULL;
    }

    struct tokenizer_config config;
    struct tokenizer *tokenizer = tokenizer_config_read(checkpoint, &config, error)
                                      ? tokenizer_open(checkpoint, &config, error)
                                      : NULL;
    tokenizer_config_free(&config);
    checkpoint_close(checkpoint);
    return tokenizer;
}
