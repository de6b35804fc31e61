#include "results/report/pooling.h"

#include <stdlib.h>

#include "base/memory.h"
#include "job/points/point_name.h"

static json_t *read_object(const char *text)
{
    json_t *object = text == NULL ? NULL : json_loads(text, JSON_ALLOW_NUL, NULL);
    return object == NULL ? json_object() : object;
}

static char *name_without_seed(const Sheaf__Point *point)
{
    json_t *swept = read_object(point->swept_json);
    bool had_seed = json_object_del(swept, "seed") == 0;
    char *name = had_seed ? point_name_make(point->group, swept) : memory_copy_string(point->name);
    json_decref(swept);
    return name;
}

static void describe(struct report_point *pooled, const Sheaf__Point *point, const char *name)
{
    pooled->name = memory_copy_string(name);
    pooled->group = memory_copy_string(point->group == NULL ? "" : point->group);
    pooled->swept = read_object(point->swept_json);
    pooled->settings = read_object(point->settings_json);
    json_object_del(pooled->swept, "seed");
    json_object_del(pooled->settings, "seed");
}

size_t *pooling_make_points(struct report *report, const Sheaf__JobHeader *header)
{
    size_t *places = memory_allocate(header->n_points, sizeof *places);
    report->points = memory_allocate(header->n_points, sizeof *report->points);
    json_t *places_by_name = json_object();

    for (size_t id = 0; id < header->n_points; id++) {
        const Sheaf__Point *point = header->points[id];
        char *name = name_without_seed(point);

        const json_t *known = json_object_get(places_by_name, name);
        places[id] = known == NULL ? report->point_count++ : (size_t)json_integer_value(known);
        if (known == NULL) {
            json_object_set_new(places_by_name, name, json_integer((json_int_t)places[id]));
            describe(&report->points[places[id]], point, name);
        }
        report->points[places[id]].seeds++;
        free(name);
    }

    json_decref(places_by_name);
    return places;
}
