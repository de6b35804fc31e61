#include "job/points/point_match.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/models/model_roles.h"
#include "job/points/point.h"
#include "job/prompts/template.h"
#include "job/variant.h"

struct candidate {
    Sheaf__Point *point;
    struct hash settings_hash; /* without `n`, and with models by their fingerprints */
    int64_t n;
    bool is_taken;
};

/* One of the two jobs, and what counts besides settings because either of them sweeps it. */
struct side {
    const Sheaf__JobHeader *header;
    bool counts_variant;
    bool counts_template;
    uint64_t own_template_hash;
};

static bool varies_template(const Sheaf__JobHeader *header)
{
    return header->n_points > 0 && header->points[0]->template_text;
}

static struct side side_of(const Sheaf__JobHeader *header, const Sheaf__JobHeader *other)
{
    struct side side = {
        .header = header,
        .counts_variant = job_has_variants(header) || job_has_variants(other),
        .counts_template = varies_template(header) || varies_template(other),
    };
    if (!side.counts_template || varies_template(header) || !header->job_json) {
        return side;
    }

    json_t *job = json_loads(header->job_json, JSON_ALLOW_NUL, NULL);
    const char *given = json_string_value(json_object_get(job, "template"));
    char *text = given ? template_fill(given, NULL, NULL) : NULL;
    side.own_template_hash = text ? variant_template_hash(text) : 0;
    free(text);
    json_decref(job);
    return side;
}

static uint64_t template_of(const struct side *side, const Sheaf__Point *point)
{
    return point->template_text ? point->template_hash : side->own_template_hash;
}

bool point_match_templates(const Sheaf__JobHeader *stored, const Sheaf__JobHeader *fresh, size_t id)
{
    struct side was = side_of(stored, fresh);
    struct side now = side_of(fresh, stored);
    return template_of(&was, stored->points[id]) == template_of(&now, fresh->points[id]);
}

static json_t *describe_variant(const Sheaf__Seal *seal)
{
    static const Sheaf__Chat none = SHEAF__CHAT__INIT;
    const Sheaf__Chat *chat = seal->chat ? seal->chat : &none;
    return json_pack("[s?bs?s?]", seal->models[JOB_TARGET_MODEL]->fingerprint, chat->wraps_prompts,
                     chat->system, chat->template_kwargs_json);
}

static bool describe(const struct side *side, Sheaf__Point *point, struct candidate *out,
                     struct error *error)
{
    struct settings settings;
    if (!point_settings(side->header->seal, point, &settings, error)) {
        settings_free(&settings);
        return false;
    }

    json_t *changed = settings_changed_json(&settings);
    json_object_del(changed, "n");

    const Sheaf__Seal *seal = variant_at(side->header->seal, point->variant);
    if (side->counts_variant) {
        json_object_set_new(changed, "variant", describe_variant(seal));
    }
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        struct model_mention mention = {.name = model_roles_name(&settings, role)};
        const Sheaf__SealedModel *model = model_roles_sealed(seal, mention);
        if (model) {
            json_object_set_new(changed, model_roles_setting(role),
                                json_string(model->fingerprint));
        }
    }

    char *text = json_to_text(changed);
    *out = (struct candidate){
        point, hash_chain_number(hash_bytes(text, strlen(text)), template_of(side, point)),
        settings.n, false};
    free(text);
    json_decref(changed);
    settings_free(&settings);
    return true;
}

struct matching {
    struct candidate *candidates; /* [fresh points] */
    size_t count;
    Sheaf__Point **order; /* [fresh points + stored points], NULL where not yet matched */
};

static Sheaf__Point *take(struct candidate *candidate)
{
    if (!candidate) {
        return NULL;
    }
    candidate->is_taken = true;
    return candidate->point;
}

static struct candidate *find_name(const struct matching *matching, const char *name)
{
    for (size_t i = 0; name && i < matching->count; i++) {
        struct candidate *candidate = &matching->candidates[i];
        if (!candidate->is_taken && strcmp(candidate->point->name, name) == 0) {
            return candidate;
        }
    }
    return NULL;
}

/* Of several, the one with the fewest samples that are enough. */
static struct candidate *find_equal(const struct matching *matching, const struct candidate *was)
{
    struct candidate *best = NULL;
    for (size_t i = 0; i < matching->count; i++) {
        struct candidate *candidate = &matching->candidates[i];
        if (!candidate->is_taken && hash_equal(candidate->settings_hash, was->settings_hash) &&
            candidate->n >= was->n && (!best || candidate->n < best->n)) {
            best = candidate;
        }
    }
    return best;
}

static bool match_stored(struct matching *matching, const struct side *side, const char **lost,
                         struct error *error)
{
    const Sheaf__JobHeader *stored = side->header;
    for (size_t i = 0; i < stored->n_points; i++) {
        matching->order[i] = take(find_name(matching, stored->points[i]->name));
    }

    for (size_t i = 0; !*lost && i < stored->n_points; i++) {
        if (matching->order[i]) {
            continue;
        }

        struct candidate was;
        if (!describe(side, stored->points[i], &was, error)) {
            return false;
        }
        matching->order[i] = take(find_equal(matching, &was));
        *lost = matching->order[i] ? NULL : was.point->name;
    }
    return true;
}

static void renumber(const struct matching *matching, size_t stored_count, Sheaf__JobHeader *fresh)
{
    size_t next = stored_count;
    for (size_t i = 0; i < matching->count; i++) {
        if (!matching->candidates[i].is_taken) {
            matching->order[next++] = matching->candidates[i].point;
        }
    }

    for (size_t i = 0; i < fresh->n_points; i++) {
        fresh->points[i] = matching->order[i];
        fresh->points[i]->id = (uint32_t)i;
    }
}

bool point_match(const Sheaf__JobHeader *stored, Sheaf__JobHeader *fresh, const char **lost,
                 struct error *error)
{
    struct matching matching = {
        .candidates = memory_allocate(fresh->n_points, sizeof *matching.candidates),
        .count = fresh->n_points,
        .order = memory_allocate(fresh->n_points + stored->n_points, sizeof(Sheaf__Point *)),
    };
    *lost = NULL;
    struct side was = side_of(stored, fresh);
    struct side now = side_of(fresh, stored);

    bool ok = true;
    for (size_t i = 0; ok && i < fresh->n_points; i++) {
        ok = describe(&now, fresh->points[i], &matching.candidates[i], error);
    }
    ok = ok && match_stored(&matching, &was, lost, error);
    if (ok && !*lost) {
        renumber(&matching, stored->n_points, fresh);
    }

    free(matching.order);
    free(matching.candidates);
    return ok;
}
