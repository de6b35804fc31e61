/* Finds and checks the adapters' tensors for a module of the model, and refuses those that no
 * module asks for. Adapters are counted from 0 here, as the loader lists them. */
#pragma once

#include "model/architecture/loader.h"
#include "model/files/adapter.h"

/* A module of the loader's scope. */
struct module_request {
    const char *name;
    const char *other_name; /* that it has in other versions of transformers, or NULL */
    size_t inputs;
    size_t outputs;

    /* For a stack of experts: the parameter, by its name in the scope, and how many it holds. */
    const char *parameter;
    size_t stack_count;

    bool is_embedding; /* its inputs are its entries, and it is stored by input */
    bool may_be_saved; /* whole, in place of the model's own weights */
};

struct found_module {
    struct adapter_module tensors; /* with both factors, or neither */
    float scale;
    bool is_untied; /* its weights serve no module that the model ties to it */
};

/* Its tensors then count as read. Nothing is found after a failure. */
struct found_module adapter_modules_find(struct loader *loader, size_t adapter,
                                         const struct module_request *request);

/* Whether the adapter has factors for a parameter of the scope, rather than for a module. */
bool adapter_modules_targets(const struct loader *loader, size_t adapter, const char *parameter);

/* How many entries the adapter has saved of an embedding; 0 for none. */
size_t adapter_modules_saved_entries(const struct loader *loader, size_t adapter, const char *name);

/* Fails the loader, unless it has failed already. */
void adapter_modules_refuse(struct loader *loader, size_t adapter, const char *reason);

/* Notes that adapters may have factors for this module, which the model does not use. */
void adapter_modules_allow_unread(struct loader *loader, const char *name);

/* Before and after a whole architecture. The second refuses what has not been read. */
void adapter_modules_begin(struct loader *loader, struct adapter_list adapters);
void adapter_modules_end(struct loader *loader);
