#include "results/report/marks.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

static const double LEVEL = 0.05;

struct test {
    double p_value;
    struct report_estimate *difference;
};

static int compare_p_values(const void *first, const void *second)
{
    double one = ((const struct test *)first)->p_value;
    double other = ((const struct test *)second)->p_value;
    return (one > other) - (one < other);
}

static void set_adjusted(struct report_estimate *difference, double adjusted)
{
    if (!isnan(difference->p_value)) {
        difference->adjusted_p_value = fmin(adjusted, 1);
        difference->is_marked = adjusted < LEVEL;
    }
}

void marks_set(struct report *report, enum measure_id id)
{
    struct test *tests = memory_allocate(report->point_count, sizeof *tests);
    size_t count = 0;
    for (size_t i = 1; i < report->point_count; i++) {
        /* One that shows no spread has no test, but it was looked at. */
        struct report_estimate *difference = &report->points[i].differences[id];
        if (!isnan(difference->value)) {
            double p_value = isnan(difference->p_value) ? 1 : difference->p_value;
            tests[count++] = (struct test){p_value, difference};
        }
    }
    qsort(tests, count, sizeof *tests, compare_p_values);

    double adjusted = 0;
    for (size_t i = 0; i < count; i++) {
        adjusted = fmax(adjusted, (double)(count - i) * tests[i].p_value);
        set_adjusted(tests[i].difference, adjusted);
    }
    free(tests);
}

void marks_set_one_of(struct report_estimate *difference, size_t count)
{
    set_adjusted(difference, (double)count * difference->p_value);
}
