#include "job/models/job_target.h"

#include <stdlib.h>
#include <string.h>

#include "job/models/model_roles.h"
#include "job/models/sealed_adapter.h"
#include "job/path.h"

static const char *given_adapter(const struct job_spec *spec)
{
    const char *setting = model_roles_setting(LANE_TARGET);
    return model_roles_location(setting, json_object_get(spec->settings, setting));
}

/* The job then takes the tokenizer and the chat template from it. */
static bool add_own_adapter(const struct role_context *context, const char *name,
                            struct error *error)
{
    if (!model_roles_add(context, LANE_TARGET, (struct model_mention){.name = name}, name, error)) {
        return false;
    }

    Sheaf__Seal *seal = context->seal;
    const Sheaf__SealedModel *adapter = seal->adapters[JOB_OWN_ADAPTER];
    seal->follows_adapter = adapter->tokenizer_differs || adapter->template_differs;
    seal->has_follows_adapter = seal->follows_adapter;
    return true;
}

static bool add_base(const struct role_context *context, const char *name, struct error *error)
{
    struct adapter *adapter = sealed_adapter_open(context, name, error);
    if (!adapter) {
        return false;
    }

    char *base = adapter_config_base(adapter->config);
    bool ok = base ? model_roles_target(context, base, error)
                   : error_set(error, ERROR_BAD_INPUT, "it is missing");
    free(base);
    adapter_close(adapter);
    return ok || error_prefix(error,
                              "%s is an adapter, whose base cannot be opened (--model BASE "
                              "--adapter ADAPTER names another): base_model_name_or_path",
                              name);
}

static bool add_adapter_as_model(const struct role_context *context, const struct job_spec *spec,
                                 struct error *error)
{
    char *name = path_settle_model(spec->model);
    const char *given = given_adapter(spec);
    bool ok = !given || strcmp(given, name) == 0 ||
              error_set(error, ERROR_BAD_INPUT,
                        "model names an adapter, and adapters are not stacked; name the base model "
                        "there, or leave out adapter");
    ok = ok && add_base(context, name, error) && add_own_adapter(context, name, error);
    context->seal->has_model_is_adapter = context->seal->model_is_adapter = true;
    free(name);
    return ok;
}

bool job_target_seal(const struct role_context *context, const struct job_spec *spec,
                     struct error *error)
{
    const char *given = given_adapter(spec);
    struct adapter *checked = given ? sealed_adapter_open(context, given, error) : NULL;
    if (given && !checked) {
        return false;
    }
    adapter_close(checked);

    if (model_roles_target(context, spec->model, error)) {
        return !given || add_own_adapter(context, given, error);
    }
    return model_roles_was_adapter(context, spec->model, error) &&
           add_adapter_as_model(context, spec, error);
}
