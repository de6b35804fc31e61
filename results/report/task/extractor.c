#include "results/report/task/extractor.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "job/prompts/field_path.h"

enum {
    PCRE_MESSAGE_BYTES = 256
};

struct extractor {
    char *steps; /* NULL without a field */
    struct buffer json;
    struct buffer member;

    pcre2_code *code; /* NULL without a pattern */
    pcre2_match_data *match;
};

static bool fail_pattern(int code, struct error *error)
{
    PCRE2_UCHAR message[PCRE_MESSAGE_BYTES];
    pcre2_get_error_message(code, message, sizeof message);
    return error_set(error, ERROR_BAD_INPUT, "%s", (const char *)message);
}

static bool compile(struct extractor *extractor, const char *pattern, struct error *error)
{
    int code = 0;
    PCRE2_SIZE offset = 0;
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C;
    extractor->code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
    if (extractor->code == NULL) {
        fail_pattern(code, error);
        return error_prefix(error, "--extract: at byte %zu", offset);
    }

    extractor->match = pcre2_match_data_create_from_pattern(extractor->code, NULL);
    return true;
}

struct extractor *extractor_create(const char *field, const char *pattern, struct error *error)
{
    struct extractor *extractor = memory_allocate(1, sizeof *extractor);
    if (field != NULL) {
        extractor->steps = memory_format("%s%s", field[0] == '[' ? "" : ".", field);
    }
    if (pattern != NULL && !compile(extractor, pattern, error)) {
        extractor_free(extractor);
        return NULL;
    }
    return extractor;
}

void extractor_free(struct extractor *extractor)
{
    if (extractor == NULL) {
        return;
    }

    pcre2_match_data_free(extractor->match);
    pcre2_code_free(extractor->code);
    buffer_free(&extractor->member);
    buffer_free(&extractor->json);
    free(extractor->steps);
    free(extractor);
}

/* A string stands for its text, null for none, and any other value for its JSON. */
static struct text take_member(struct extractor *extractor, struct text text)
{
    struct buffer *json = &extractor->json;
    struct buffer *member = &extractor->member;
    buffer_truncate(json, 0);
    buffer_truncate(member, 0);

    /* Given as a string, the text is entered only if it is valid JSON. */
    json_append_string(json, text.bytes, text.size);
    bool is_found = *field_path_follow(json, extractor->steps) == '\0';
    if (is_found && json->data[0] == '"') {
        json_span_append_text(member, json_span_of(json));
    } else if (is_found && strcmp(json->data, "null") != 0) {
        buffer_append(member, json->data, json->size);
    }
    return (struct text){buffer_string(member), member->size};
}

/* The first group that took part in the match, or else all of it. */
static struct text matched_part(const PCRE2_SIZE *bounds, size_t count, struct text text)
{
    for (size_t group = 1; group < count; group++) {
        if (bounds[2 * group] != PCRE2_UNSET) {
            bounds += 2 * group;
            break;
        }
    }
    return (struct text){text.bytes + bounds[0], bounds[1] - bounds[0]};
}

static bool take_last_match(struct extractor *extractor, struct text text, struct text *answer,
                            struct error *error)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(extractor->match);
    *answer = (struct text){"", 0};

    uint32_t options = PCRE2_NO_UTF_CHECK;
    for (size_t start = 0;; start = bounds[1]) {
        int count = pcre2_match(extractor->code, (PCRE2_SPTR)text.bytes, text.size, start, options,
                                extractor->match, NULL);
        if (count < 0) {
            return count == PCRE2_ERROR_NOMATCH || fail_pattern(count, error);
        }

        struct text part = words_trim(matched_part(bounds, (size_t)count, text));
        *answer = part.size > 0 ? part : *answer;

        /* An empty match would otherwise be found again for ever. */
        options |= PCRE2_NOTEMPTY_ATSTART;
    }
}

bool extractor_take(struct extractor *extractor, struct text text, struct text *answer,
                    struct error *error)
{
    if (extractor->steps != NULL) {
        text = take_member(extractor, words_trim(text));
    }
    *answer = words_trim(text);
    return extractor->code == NULL || take_last_match(extractor, text, answer, error);
}
