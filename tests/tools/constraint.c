/* constraint < CASES
 * Judges texts against constraints, for the Python tests. Each line of input is an object with
 * "texts" and one string named after a kind of constraint:
 *     {"regex": "a+", "texts": ["aa", "b"]}
 * Each line of output is {"accepted": [true, false]} or {"error": "why it does not compile"}. */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "grammar/gbnf.h"
#include "grammar/regex.h"
#include "grammar/schema/schema.h"
#include "tests/grammar/verdict.h"

/* A regular expression that may match anywhere in the text. */
static struct grammar *search_compile(const char *pattern, size_t size, struct error *error)
{
    return regex_compile_as(pattern, size, REGEX_SEARCH, error);
}

static const struct {
    const char *name;
    struct grammar *(*compile)(const char *text, size_t size, struct error *error);
} kinds[] = {
    {"regex", regex_compile},
    {"search", search_compile},
    {"grammar", gbnf_compile},
    {"json_schema", schema_compile},
};

static struct grammar *compile(const json_t *request, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        const json_t *source = json_object_get(request, kinds[i].name);
        if (json_is_string(source)) {
            return kinds[i].compile(json_string_value(source), json_string_length(source), error);
        }
    }

    error_set(error, ERROR_BAD_INPUT, "the line holds no constraint");
    return NULL;
}

static json_t *judge(const struct grammar *grammar, const json_t *texts)
{
    json_t *accepted = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const json_t *text = json_array_get(texts, i);
        enum grammar_verdict verdict =
            grammar_match(grammar, json_string_value(text), json_string_length(text));
        json_array_append_new(accepted, json_boolean(verdict == GRAMMAR_ACCEPTED));
    }
    return accepted;
}

static void answer(const char *line, size_t size)
{
    struct error error;
    json_t *request = json_parse(line, size, JSON_ALLOW_NUL, &error);
    struct grammar *grammar = request != NULL ? compile(request, &error) : NULL;

    json_t *reply = grammar != NULL ? json_pack("{so}", "accepted",
                                                judge(grammar, json_object_get(request, "texts")))
                                    : json_pack("{ss}", "error", error.message);
    json_dumpf(reply, stdout, JSON_ENSURE_ASCII);
    putchar('\n');

    json_decref(reply);
    grammar_free(grammar);
    json_decref(request);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;

    for (ssize_t size = getline(&line, &capacity, stdin); size > 0;
         size = getline(&line, &capacity, stdin)) {
        answer(line, (size_t)size);
    }

    free(line);
    return 0;
}
