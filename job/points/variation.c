#include "job/points/variation.h"

#include <stdlib.h>

#include "base/memory.h"
#include "job/models/model_roles.h"
#include "job/points/point_name.h"
#include "job/points/sweep_value.h"
#include "job/points/swept_key.h"
#include "job/prompts/template.h"
#include "job/variant.h"

size_t combination_count(const struct point_group *group)
{
    size_t count = 1;
    const char *setting = NULL;
    json_t *values = NULL;
    json_object_foreach (group->axes, setting, values) {
        count *= json_array_size(values);
    }
    return count;
}

static bool is_setting(const struct point_group *group, const char *name)
{
    return !sweep_varies_key(name) && !json_object_get(group->variables, name);
}

static json_t *label_of(const struct point_group *group, const char *name, json_t *value,
                        const json_t *axis)
{
    if (!is_setting(group, name)) {
        return swept_key_label(name, value, axis);
    }
    if (model_roles_is_setting(name) && json_is_string(value)) {
        return json_string(point_name_of_model(json_string_value(value), axis));
    }
    return json_incref(value);
}

static void choose_values(const struct point_group *group, size_t number, struct combination *out)
{
    size_t period = combination_count(group);
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (group->axes, name, values) {
        period /= json_array_size(values);
        json_t *value = json_array_get(values, number / period);
        number %= period;

        json_object_set(out->given, name, value);
        json_object_set_new(out->swept, name, label_of(group, name, value, values));
    }
}

/* Moves all but the settings out of `given`. */
static void sort_values(const struct point_group *group, struct combination *out, json_t *variables)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (out->given, next, name, value) {
        if (!is_setting(group, name)) {
            json_t *place = sweep_varies_key(name) ? out->keys : variables;
            json_object_set(place, name, swept_key_value(name, value));
            json_object_del(out->given, name);
        }
    }
}

static void fill_template(const struct job_spec *spec, json_t *variables, struct combination *out)
{
    const json_t *own = json_object_get(out->keys, "template");
    const char *text = own ? json_string_value(own) : spec->template_text;
    json_t *slots = json_object();
    out->template_text = text ? template_fill(text, variables, slots) : NULL;
    json_object_del(out->keys, "template");

    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (variables, name, unused) {
        if (!json_object_get(slots, name)) {
            json_object_del(out->swept, name);
        }
    }
    json_decref(slots);
}

struct combination combination_at(const struct job_spec *spec, const struct point_groups *list,
                                  const struct point_group *group, size_t number)
{
    struct combination out = {
        .given = json_copy(group->fixed), .swept = json_object(), .keys = json_object()};
    json_t *variables = json_object();
    choose_values(group, number, &out);
    sort_values(group, &out, variables);
    if (list->varies_template) {
        fill_template(spec, variables, &out);
    }
    json_decref(variables);
    return out;
}

void combination_free(struct combination *combination)
{
    json_decref(combination->given);
    json_decref(combination->swept);
    json_decref(combination->keys);
    free(combination->template_text);
}

size_t variation_find(const struct variation *variation, const json_t *keys)
{
    size_t index = 0;
    while (index < variation->count && !json_equal(variation->variants[index].keys, keys)) {
        index++;
    }
    return index;
}

static bool add_template(struct variation *variation, const char *text, struct error *error)
{
    if (!text) {
        return error_set(error, ERROR_BAD_INPUT,
                         "it has no template, though other points do; for a row's prompt as it is, "
                         "write  template = \"{prompt}\";");
    }
    if (json_object_get(variation->templates, text)) {
        return true;
    }
    if (json_object_size(variation->templates) == JOB_MAX_TEMPLATES) {
        return error_set(error, ERROR_BAD_INPUT,
                         "a sweep may have at most %d templates, counting each value of a "
                         "variable; split it into several jobs",
                         JOB_MAX_TEMPLATES);
    }

    struct prompt_template pattern = {0};
    bool ok = template_parse(text, &pattern, error) ||
              error_prefix(error, "template, once its variables are filled in");
    template_free(&pattern);
    json_object_set_new(variation->templates, text, json_null());
    return ok;
}

static bool add_combination(struct variation *variation, const struct combination *combination,
                            bool varies_template, struct error *error)
{
    size_t index = variation_find(variation, combination->keys);
    if (index == JOB_MAX_VARIANTS) {
        return error_set(error, ERROR_BAD_INPUT,
                         "a sweep may have at most %d combinations of model, system, chat and "
                         "chat_template_kwargs; split it into several jobs",
                         JOB_MAX_VARIANTS);
    }

    struct variant_plan *variant = &variation->variants[index];
    if (index == variation->count) {
        *variant =
            (struct variant_plan){json_incref(combination->keys), json_object(), json_object()};
        variation->count++;
    }
    json_object_update(variant->settings, combination->given);
    if (combination->template_text) {
        json_object_set_new(variant->templates, combination->template_text, json_null());
    }
    return !varies_template || add_template(variation, combination->template_text, error);
}

static bool add_group(struct variation *variation, const struct job_spec *spec,
                      const struct point_groups *list, const struct point_group *group,
                      struct error *error)
{
    bool ok = true;
    size_t count = combination_count(group);
    for (size_t number = 0; ok && number < count; number++) {
        struct combination combination = combination_at(spec, list, group, number);
        ok = add_combination(variation, &combination, list->varies_template, error);
        combination_free(&combination);
    }

    if (!ok && group->name) {
        error_prefix(error, "point %s", group->name);
    }
    return ok || point_group_blame(group, "", error);
}

bool variation_read(const struct job_spec *spec, struct variation *out, struct error *error)
{
    *out = (struct variation){
        .variants = memory_allocate(JOB_MAX_VARIANTS, sizeof *out->variants),
        .templates = json_object(),
    };

    struct point_groups list;
    bool ok = point_groups_read(spec, &list, error);
    for (size_t i = 0; ok && i < list.count; i++) {
        ok = add_group(out, spec, &list, &list.groups[i], error);
    }
    point_groups_free(&list);
    return ok;
}

void variation_free(struct variation *variation)
{
    for (size_t i = 0; i < variation->count; i++) {
        json_decref(variation->variants[i].keys);
        json_decref(variation->variants[i].settings);
        json_decref(variation->variants[i].templates);
    }
    free(variation->variants);
    json_decref(variation->templates);
}

bool variation_is_present(const struct variation *variation)
{
    return variation->count > 1 || json_object_size(variation->variants[0].keys) > 0 ||
           json_object_size(variation->templates) > 0;
}

struct job_spec *variation_spec(const struct job_spec *spec, const struct variant_plan *variant)
{
    json_t *changes = json_copy(variant->keys);
    json_object_set_new(changes, "sweep", json_pack("{sO}", "grid", variant->settings));

    void *first = json_object_iter(variant->templates);
    if (first) {
        json_object_set_new(changes, "template", json_string(json_object_iter_key(first)));
    }

    struct job_spec *varied = job_spec_vary(spec, changes);
    json_decref(changes);
    return varied;
}
