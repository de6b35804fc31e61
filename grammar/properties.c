#include "grammar/properties.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <assert.h>
#include <pcre2.h>
#include <pthread.h>
#include <string.h>
#include <utf8proc.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "grammar/characters.h"

enum {
    CATEGORY_COUNT = UTF8PROC_CATEGORY_CO + 1
};

/* A long name, and the short names that it covers. One letter covers all that start with it. */
static const struct {
    const char *name;
    const char *members;
} category_names[] = {
    {"letter", "l"},
    {"casedletter", "lu ll lt"},
    {"lc", "lu ll lt"},
    {"uppercaseletter", "lu"},
    {"lowercaseletter", "ll"},
    {"titlecaseletter", "lt"},
    {"modifierletter", "lm"},
    {"otherletter", "lo"},
    {"mark", "m"},
    {"combiningmark", "m"},
    {"nonspacingmark", "mn"},
    {"spacingmark", "mc"},
    {"enclosingmark", "me"},
    {"number", "n"},
    {"decimalnumber", "nd"},
    {"letternumber", "nl"},
    {"othernumber", "no"},
    {"punctuation", "p"},
    {"connectorpunctuation", "pc"},
    {"dashpunctuation", "pd"},
    {"openpunctuation", "ps"},
    {"closepunctuation", "pe"},
    {"initialpunctuation", "pi"},
    {"finalpunctuation", "pf"},
    {"otherpunctuation", "po"},
    {"symbol", "s"},
    {"mathsymbol", "sm"},
    {"currencysymbol", "sc"},
    {"modifiersymbol", "sk"},
    {"othersymbol", "so"},
    {"separator", "z"},
    {"spaceseparator", "zs"},
    {"lineseparator", "zl"},
    {"paragraphseparator", "zp"},
    {"other", "c"},
    {"control", "cc"},
    {"format", "cf"},
    {"surrogate", "cs"},
    {"privateuse", "co"},
    {"unassigned", "cn"},
};

/* In the order of utf8proc_category_t. */
static const char *const short_names[CATEGORY_COUNT] = {
    "cn", "lu", "ll", "lt", "lm", "lo", "mn", "mc", "me", "nd", "nl", "no", "pc", "pd", "ps",
    "pe", "pi", "pf", "po", "sm", "sc", "sk", "so", "zs", "zl", "zp", "cc", "cf", "cs", "co",
};

/* Letters that differ only in case, though neither maps to the other. */
static const uint32_t unmapped_pairs[][2] = {{0x390, 0x1FD3}, {0x3B0, 0x1FE3}, {0xFB05, 0xFB06}};

/* Read from utf8proc once, which takes some milliseconds, and constant from then on. */
static struct {
    struct range_set categories[CATEGORY_COUNT];
    struct range_set cased;   /* the characters that have another case */
    struct buffer characters; /* all that can have a script, in order, as UTF-8 */
} unicode;

static void note_character(uint32_t code, utf8proc_category_t category)
{
    if (category == UTF8PROC_CATEGORY_CN || category == UTF8PROC_CATEGORY_CS ||
        category == UTF8PROC_CATEGORY_CO) {
        return;
    }

    int32_t character = (int32_t)code;
    utf8_append_character(&unicode.characters, character);
    if (utf8proc_toupper(character) != character || utf8proc_tolower(character) != character) {
        characters_add(&unicode.cased, code, code);
    }
}

static void read_unicode(void)
{
    uint32_t first = 0;
    utf8proc_category_t running = utf8proc_category(0);
    for (uint32_t code = 0; code <= GRAMMAR_MAX_CODE_POINT; code++) {
        utf8proc_category_t category = utf8proc_category((int32_t)code);
        note_character(code, category);
        if (category != running) {
            characters_add(&unicode.categories[running], first, code - 1);
            first = code;
            running = category;
        }
    }
    characters_add(&unicode.categories[running], first, GRAMMAR_MAX_CODE_POINT);
}

static void require_unicode(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_unicode);
}

/* `members` is short names with a space between them. False if they name no category. */
static bool add_categories(struct range_set *set, const char *members)
{
    bool found = false;
    while (*members != '\0') {
        size_t size = strcspn(members, " ");
        for (size_t i = 0; i < CATEGORY_COUNT; i++) {
            if (strncmp(short_names[i], members, size) == 0) {
                characters_add_all(set, &unicode.categories[i]);
                found = true;
            }
        }
        members += size + (members[size] == ' ');
    }
    return found;
}

static bool add_named_category(struct range_set *set, const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(category_names); i++) {
        if (strcmp(category_names[i].name, name) == 0) {
            return add_categories(set, category_names[i].members);
        }
    }
    return add_categories(set, name);
}

/* Adds the characters in each run that the pattern matches. */
static void add_matches(struct range_set *set, const pcre2_code *code)
{
    struct range_set found = {0};
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    assert(match != NULL);
    const size_t *span = pcre2_get_ovector_pointer(match);
    for (size_t offset = 0;
         pcre2_match(code, (PCRE2_SPTR)unicode.characters.data, unicode.characters.size, offset,
                     PCRE2_NO_UTF_CHECK, match, NULL) > 0;
         offset = span[1]) {
        size_t begin = span[0];
        size_t end = span[1];
        characters_add(&found, (uint32_t)utf8_next(unicode.characters.data, &begin),
                       (uint32_t)utf8_previous(unicode.characters.data, &end));
    }
    pcre2_match_data_free(match);

    /* A run passes over the code points that the text leaves out. */
    characters_invert(&found);
    add_categories(&found, "cn co");
    characters_invert(&found);
    characters_add_all(set, &found);
    range_set_free(&found);
}

/* `property` is "sc" or "scx". PCRE2 may know fewer characters than utf8proc does. */
static bool add_script(struct range_set *set, const char *property, const char *name, bool largest)
{
    struct buffer pattern = {0};
    buffer_append_format(&pattern, "[\\p{%s=%s}%s]++", property, name, largest ? "\\p{Cn}" : "");

    int fault = 0;
    size_t fault_offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, PCRE2_UTF, &fault,
                                     &fault_offset, NULL);
    buffer_free(&pattern);
    if (code == NULL) {
        return false;
    }

    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    add_matches(set, code);
    pcre2_code_free(code);
    return true;
}

/* Case, spaces, hyphens and underscores do not count in a name (UAX #44, rule LM3). */
static void simplify(const char *name, struct buffer *out)
{
    for (; *name != '\0'; name++) {
        if (strchr(" -_", *name) == NULL) {
            buffer_append_byte(out, (char)utf8proc_tolower(*name));
        }
    }
}

/* What follows either key in a simplified name, or NULL. */
static const char *value_after(const char *name, const char *short_key, const char *long_key)
{
    size_t size = strcspn(name, "=") + 1;
    bool has_key = name[size - 1] == '=' &&
                   (strncmp(name, short_key, size) == 0 || strncmp(name, long_key, size) == 0);
    return has_key ? name + size : NULL;
}

static bool add_simplified(struct range_set *set, const char *name, bool largest)
{
    const char *category = value_after(name, "gc=", "generalcategory=");
    if (category != NULL) {
        return add_named_category(set, category);
    }

    const char *extended = value_after(name, "scx=", "scriptextensions=");
    if (extended != NULL) {
        return add_script(set, "scx", extended, largest);
    }

    const char *script = value_after(name, "sc=", "script=");
    if (script != NULL) {
        return add_script(set, "sc", script, largest);
    }
    return add_named_category(set, name) || add_script(set, "sc", name, largest);
}

bool properties_add_class(struct range_set *set, const char *name, bool largest)
{
    require_unicode();
    struct buffer simple = {0};
    simplify(name, &simple);
    bool known = add_simplified(set, buffer_string(&simple), largest);
    buffer_free(&simple);

    if (known && largest) {
        add_categories(set, "cn");
    }
    return known;
}

void properties_add_shorthand(struct range_set *set, char letter, bool largest)
{
    require_unicode();
    if (letter == 'd') {
        add_categories(set, "nd");
    } else if (letter == 'w') {
        add_categories(set, "l n");
        characters_add(set, '_', '_');
    } else {
        add_categories(set, "z");
        characters_add(set, '\t', '\r');
        characters_add(set, 0x1C, 0x1F);
        characters_add(set, 0x85, 0x85);
    }

    if (largest) {
        add_categories(set, "cn");
    }
}

/* The one form that all the cases of a letter share. */
static uint32_t folded(uint32_t character)
{
    return (uint32_t)utf8proc_tolower(utf8proc_toupper((int32_t)character));
}

static void add_mapped_cases(struct range_set *set)
{
    struct range_set others = {0};
    for (size_t i = 0; i < set->count; i++) {
        struct range run = {0};
        for (struct range rest = set->ranges[i]; range_set_first_run(&unicode.cased, rest, &run);
             rest.begin = run.end) {
            for (uint32_t code = (uint32_t)run.begin; code < run.end; code++) {
                uint32_t upper = (uint32_t)utf8proc_toupper((int32_t)code);
                characters_add(&others, upper, upper);
                characters_add(&others, folded(code), folded(code));
            }
        }
    }
    characters_add_all(set, &others);
    range_set_free(&others);
}

static void add_rare_cases(struct range_set *set)
{
    for (size_t i = 0; i < unicode.cased.count; i++) {
        struct range run = unicode.cased.ranges[i];
        for (uint32_t code = (uint32_t)run.begin; code < run.end; code++) {
            if (range_set_contains(set, folded(code))) {
                characters_add(set, code, code);
            }
        }
    }

    for (size_t i = 0; i < ARRAY_LENGTH(unmapped_pairs); i++) {
        const uint32_t *pair = unmapped_pairs[i];
        if (range_set_contains(set, pair[0]) || range_set_contains(set, pair[1])) {
            characters_add(set, pair[0], pair[0]);
            characters_add(set, pair[1], pair[1]);
        }
    }
}

void properties_add_other_cases(struct range_set *set, bool largest)
{
    require_unicode();
    add_mapped_cases(set);
    if (largest) {
        add_rare_cases(set);
    }
}
