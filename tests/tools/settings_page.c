/* settings_page > docs/reference/settings.md
 * Writes the reference of settings from their declarations. A test keeps the page current. */
#include <ctype.h>
#include <stdio.h>

#include "decoding/settings/settings.h"

static const char introduction[] =
    "# Settings\n\n"
    "Each setting is a key of a job file and of a row's `settings`, and a flag with dashes for\n"
    "underscores. A word in capitals stands for its value. [Decoding](../decoding.md) explains\n"
    "how they combine.\n\n"
    "This page is generated from the declarations in `decoding/`. To renew it, build the tests\n"
    "and run `build/tests/settings_page > docs/reference/settings.md`.\n";

/* Escapes what Markdown would read as the end of a cell, or as an escape. */
static void print_text(const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '|' || *at == '\\') {
            putchar('\\');
        }
        putchar(*at);
    }
}

static void print_words(const char *const *words)
{
    for (size_t i = 0; words[i] != NULL; i++) {
        printf("%s`%s`", i > 0 ? ", " : "", words[i]);
    }
}

static void print_range(const struct setting *setting)
{
    printf(setting->excludes_lowest ? "above %.10g, at most " : "%.10g to ", setting->lowest);
    if (setting->highest == 0x1p63) {
        fputs("2^63 - 1", stdout);
    } else {
        printf("%.10g", setting->highest);
    }
}

static void print_values(const struct setting *setting)
{
    if (setting_is_switch(setting)) {
        fputs("true, false", stdout);
    } else if (setting->words != NULL) {
        fputs(setting_is_list(setting) ? "a list of " : "", stdout);
        print_words(setting->words);
    } else if (setting_is_list(setting)) {
        printf("a list of up to %.0f", setting->highest);
    } else if (setting_is_integer(setting) || setting->type == &setting_type_real) {
        fputs(setting_is_integer(setting) ? "whole, " : "", stdout);
        print_range(setting);
    } else {
        print_text(setting->placeholder);
    }
}

static void print_row(const struct setting *setting)
{
    const char *default_text = setting_default_text(setting);
    printf("| `%s` | %s | ", setting->name, default_text != NULL ? default_text : "none");
    print_values(setting);

    fputs(" | ", stdout);
    print_text(setting->help);
    if (setting->needs != NULL) {
        printf(" (needs %s)", setting->needs->text);
    }
    puts(" |");
}

int main(void)
{
    fputs(introduction, stdout);
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if (i == 0 || setting->group != setting_at(i - 1)->group) {
            const char *title = setting_group_name(setting->group);
            printf("\n## %c%s\n\n", toupper(title[0]), title + 1);
            puts("| setting | default | values | meaning |\n|---|---|---|---|");
        }
        print_row(setting);
    }
    return 0;
}
