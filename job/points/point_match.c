#include "job/points/point_match.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/models/model_roles.h"
#include "job/points/point.h"

struct candidate {
    Sheaf__Point *point;
    struct hash settings_hash; /* without `n`, and with models by their fingerprints */
    int64_t n;
    bool is_taken;
};

static bool describe(const Sheaf__Seal *seal, Sheaf__Point *point, struct candidate *out,
                     struct error *error)
{
    struct settings settings;
    if (!point_settings(seal, point, &settings, error)) {
        settings_free(&settings);
        return false;
    }

    json_t *changed = settings_changed_json(&settings);
    json_object_del(changed, "n");
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        struct model_mention mention = {.name = model_roles_name(&settings, role)};
        const Sheaf__SealedModel *model = model_roles_sealed(seal, mention);
        if (model) {
            json_object_set_new(changed, model_roles_setting(role),
                                json_string(model->fingerprint));
        }
    }

    char *text = json_to_text(changed);
    *out = (struct candidate){point, hash_bytes(text, strlen(text)), settings.n, false};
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

static bool match_stored(struct matching *matching, const Sheaf__JobHeader *stored,
                         const char **lost, struct error *error)
{
    for (size_t i = 0; i < stored->n_points; i++) {
        matching->order[i] = take(find_name(matching, stored->points[i]->name));
    }

    for (size_t i = 0; !*lost && i < stored->n_points; i++) {
        if (matching->order[i]) {
            continue;
        }

        struct candidate was;
        if (!describe(stored->seal, stored->points[i], &was, error)) {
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

    bool ok = true;
    for (size_t i = 0; ok && i < fresh->n_points; i++) {
        ok = describe(fresh->seal, fresh->points[i], &matching.candidates[i], error);
    }
    ok = ok && match_stored(&matching, stored, lost, error);
    if (ok && !*lost) {
        renumber(&matching, stored->n_points, fresh);
    }

    free(matching.order);
    free(matching.candidates);
    return ok;
}
