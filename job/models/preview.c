#include "job/models/preview.h"

#include "model/generation_config.h"
#include "model/model.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/tokenizer_config.h"

static bool check_tokenizer(const struct checkpoint *checkpoint, struct error *error)
{
    struct tokenizer_config config;
    struct tokenizer *tokenizer = NULL;
    if (tokenizer_config_read(checkpoint, &config, error)) {
        tokenizer = tokenizer_open(checkpoint, &config, error);
    }

    bool ok = tokenizer != NULL;
    tokenizer_free(tokenizer);
    tokenizer_config_free(&config);
    return ok || error_prefix(error, "loading %s", checkpoint->name);
}

static bool check_generation_config(const struct checkpoint *checkpoint, struct error *error)
{
    struct generation_config config;
    bool ok = generation_config_read(checkpoint, &config, error);
    generation_config_free(&config);
    return ok;
}

struct checkpoint *model_preview(const char *name, const struct hub_options *options,
                                 struct error *error)
{
    struct checkpoint *checkpoint = checkpoint_begin(name, options, error);
    bool ok = checkpoint != NULL &&
              (model_vet(checkpoint, error) || checkpoint_suggest_gguf(checkpoint, error)) &&
              checkpoint_add_tokenizer(checkpoint, error);

    /* A job reads these later anyway, so it reads them twice only to spare a download. */
    bool is_pull = options != NULL && options->refresh;
    if (ok && (is_pull || checkpoint_may_download(checkpoint))) {
        ok = check_tokenizer(checkpoint, error) && check_generation_config(checkpoint, error);
    }
    if (!ok) {
        checkpoint_close(checkpoint);
        return NULL;
    }
    return checkpoint;
}
