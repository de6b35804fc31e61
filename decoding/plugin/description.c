#include "decoding/plugin/description.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "decoding/settings/table.h"

static const char *const kind_names[] = {
    [SHEAF_FILTER] = "filter", [SHEAF_PENALTY] = "penalty", [SHEAF_BAN] = "ban"};
static const char *const type_names[] = {
    [SHEAF_REAL] = "real", [SHEAF_INTEGER] = "integer", [SHEAF_SWITCH] = "switch"};

size_t description_setting_count(const struct sheaf_rule *rule)
{
    size_t count = SHEAF_MAX_SETTINGS;
    while (count > 0 && rule->settings[count - 1].name[0] == '\0') {
        count--;
    }
    return count;
}

static bool is_name(const char *name)
{
    size_t size = strnlen(name, SHEAF_NAME_BYTES);
    return size < SHEAF_NAME_BYTES && name[0] >= 'a' && name[0] <= 'z' &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == size;
}

static bool is_line(const char *help)
{
    size_t size = strnlen(help, SHEAF_HELP_BYTES);
    for (size_t i = 0; i < size; i++) {
        if (iscntrl((unsigned char)help[i])) {
            return false;
        }
    }
    return size > 0 && size < SHEAF_HELP_BYTES && utf8_valid_prefix(help, size) == size;
}

/* A plug-in gets its values as doubles, which hold whole numbers up to 2^53. */
static bool is_whole(double number)
{
    return fabs(number) <= 0x1p53 && number == floor(number);
}

/* What is wrong with the setting, or NULL. */
static const char *find_fault(const struct sheaf_setting *setting)
{
    if (setting_find(setting->name)) {
        return "has the name of a built-in one";
    }
    if (!is_line(setting->help)) {
        return "needs one line of help, in UTF-8 and under 160 bytes";
    }
    if (setting->type >= ARRAY_LENGTH(type_names)) {
        return "has an unknown type";
    }
    if (!isfinite(setting->lowest) || !isfinite(setting->highest)) {
        return "needs a finite range";
    }
    if (setting->type == SHEAF_SWITCH) {
        return setting->baseline == 0 || setting->baseline == 1 ? NULL
                                                                : "needs a baseline of 0 or 1";
    }

    if (setting->lowest >= setting->highest) {
        return "needs a range, with `lowest` below `highest`";
    }
    if (!(setting->baseline >= setting->lowest && setting->baseline <= setting->highest)) {
        return "has a baseline outside its range";
    }
    bool are_whole =
        is_whole(setting->baseline) && is_whole(setting->lowest) && is_whole(setting->highest);
    return setting->type != SHEAF_INTEGER || are_whole ? NULL : "needs whole numbers up to 2^53";
}

static bool check_setting(const struct sheaf_rule *rule, size_t index, struct error *error)
{
    const struct sheaf_setting *setting = &rule->settings[index];
    if (!is_name(setting->name)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "its setting %zu needs a name of up to %d lower-case letters, digits and "
                         "underscores",
                         index + 1, SHEAF_NAME_BYTES - 1);
    }

    const char *fault = find_fault(setting);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(rule->settings[i].name, setting->name) == 0) {
            fault = "is declared twice";
        }
    }
    return !fault || error_set(error, ERROR_BAD_INPUT, "its setting %s %s", setting->name, fault);
}

bool description_check(const struct sheaf_rule *rule, struct error *error)
{
    if (rule->kind >= ARRAY_LENGTH(kind_names)) {
        return error_set(error, ERROR_BAD_INPUT, "its rule has an unknown kind");
    }
    if (rule->draws && rule->kind != SHEAF_FILTER) {
        return error_set(error, ERROR_BAD_INPUT, "only a filter may draw at random");
    }
    if (rule->state_bytes > SHEAF_MAX_STATE_BYTES) {
        return error_set(error, ERROR_BAD_INPUT, "its state_bytes is over the limit of %d",
                         SHEAF_MAX_STATE_BYTES);
    }

    size_t count = description_setting_count(rule);
    for (size_t i = 0; i < count; i++) {
        if (!check_setting(rule, i, error)) {
            return false;
        }
    }
    return count > 0 || error_set(error, ERROR_BAD_INPUT, "its rule needs a setting to turn it on");
}

json_t *description_write(const struct sheaf_rule *rule)
{
    json_t *settings = json_array();
    for (size_t i = 0; i < description_setting_count(rule); i++) {
        const struct sheaf_setting *setting = &rule->settings[i];
        json_array_append_new(
            settings, json_pack("{ss ss ss sf sf sf}", "name", setting->name, "help", setting->help,
                                "type", type_names[setting->type], "baseline", setting->baseline,
                                "lowest", setting->lowest, "highest", setting->highest));
    }
    return json_pack("{ss si sb so}", "kind", kind_names[rule->kind], "state_bytes",
                     (int)rule->state_bytes, "draws", rule->draws != 0, "settings", settings);
}

/* `count` for a word that is not there, which the check refuses. */
static uint32_t index_of(const char *word, const char *const *words, size_t count)
{
    uint32_t index = 0;
    while (index < count && strcmp(words[index], word) != 0) {
        index++;
    }
    return index;
}

static bool read_setting(json_t *object, struct sheaf_setting *out)
{
    const char *name = NULL;
    const char *help = NULL;
    const char *type = NULL;
    if (json_unpack(object, "{ss ss ss sF sF sF}", "name", &name, "help", &help, "type", &type,
                    "baseline", &out->baseline, "lowest", &out->lowest, "highest",
                    &out->highest) != 0) {
        return false;
    }

    memcpy(out->name, name, strnlen(name, sizeof out->name));
    memcpy(out->help, help, strnlen(help, sizeof out->help));
    out->type = index_of(type, type_names, ARRAY_LENGTH(type_names));
    return true;
}

bool description_read(const json_t *description, struct sheaf_rule *out, struct error *error)
{
    *out = (struct sheaf_rule){.version = SHEAF_PLUGIN_VERSION};
    const char *kind = NULL;
    int state_bytes = 0;
    int draws = 0;
    json_t *settings = NULL;

    bool ok = json_unpack((json_t *)description, "{ss si sb so}", "kind", &kind, "state_bytes",
                          &state_bytes, "draws", &draws, "settings", &settings) == 0 &&
              json_array_size(settings) <= SHEAF_MAX_SETTINGS;
    for (size_t i = 0; ok && i < json_array_size(settings); i++) {
        ok = read_setting(json_array_get(settings, i), &out->settings[i]);
    }
    if (!ok) {
        return error_set(error, ERROR_BAD_INPUT, "its description cannot be read");
    }

    out->kind = index_of(kind, kind_names, ARRAY_LENGTH(kind_names));
    out->state_bytes = (uint32_t)state_bytes;
    out->draws = (uint32_t)draws;
    return description_check(out, error);
}
