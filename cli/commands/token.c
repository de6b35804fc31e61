/* sheaf token: the bearer tokens of a daemon's HTTP clients. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/display/terminal.h"
#include "daemon/http/bearer_tokens.h"
#include "daemon/service/audit.h"
#include "transport/keys.h"
#include "transport/zeromq/accounts.h"

static const struct flag flags[] = {
    {"state", "DIR", "the daemon's state folder"},
    {"admin", NULL, "the new token may see and change what belongs to any owner"},
    {"list", NULL, "print each token's id, time of making, role and name, and make none"},
    {"revoke", NULL, "revoke every token of NAME, or the one whose id that is"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static const char *text_of(const json_t *token, const char *key)
{
    return json_string_value(json_object_get(token, key));
}

/* The daemon may be writing to the log too, and it alone starts a new file. Frees `detail`. */
static bool record(const char *folder, const char *action, char *detail, struct error *error)
{
    struct caller user = {.via = "user"};
    snprintf(user.name, sizeof user.name, "%s", account_name(geteuid()).text);

    struct audit *audit = audit_open(folder, UINT64_MAX, error);
    bool ok = audit != NULL;
    audit_record(audit, &(struct audit_event){&user, action, NULL, AUDIT_DONE, detail});
    audit_close(audit);
    free(detail);
    return ok;
}

static bool create(const char *folder, const struct arguments *arguments, struct error *error)
{
    struct caller holder = {.is_admin = arguments_switch(arguments, "admin")};
    if (!keys_check_name(arguments->operand, error)) {
        return false;
    }
    snprintf(holder.name, sizeof holder.name, "%s", arguments->operand);

    char *token = bearer_tokens_create(folder, &holder, error);
    if (!token) {
        return false;
    }
    printf("%s\n", token);
    free(token);

    char *detail =
        memory_format("for %s%s", holder.name, holder.is_admin ? ", an administrator" : "");
    return record(folder, "create_token", detail, error);
}

static bool list(const char *folder, struct error *error)
{
    json_t *tokens = bearer_tokens_list(folder, error);
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        printf("%s  %s  %-5s  %s\n", text_of(token, "id"), text_of(token, "created"),
               json_is_true(json_object_get(token, "admin")) ? "admin" : "user",
               text_of(token, "name"));
    }

    bool ok = tokens != NULL;
    json_decref(tokens);
    return ok;
}

static bool revoke_tokens(const char *folder, const char *name_or_id, struct error *error)
{
    json_t *tokens = bearer_tokens_revoke(folder, name_or_id, error);
    bool ok = tokens != NULL;
    for (size_t i = 0; ok && i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        char *detail = memory_format("%s of %s", text_of(token, "id"), text_of(token, "name"));
        terminal_say("revoked the token %s", detail);
        ok = record(folder, "revoke_token", detail, error);
    }
    json_decref(tokens);
    return ok;
}

/* The daemon could not read or write what another user, such as root, left there. */
static bool check_user(const char *folder, struct error *error)
{
    struct stat status;
    return stat(folder, &status) != 0 || status.st_uid == geteuid() ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s belongs to another user: run `sudo -u %s sheaf token ...`", folder,
                     account_name(status.st_uid).text);
}

static bool carry_out(const struct arguments *arguments, struct error *error)
{
    const char *folder = arguments_text(arguments, "state");
    bool lists = arguments_switch(arguments, "list");
    if (!folder || folder[0] == '\0' || lists == (arguments->operand != NULL)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "token needs --state DIR, and either a NAME or --list");
    }

    if (!check_user(folder, error)) {
        return false;
    }

    if (lists) {
        return arguments_refuse(arguments, "admin", "with --list", error) &&
               arguments_refuse(arguments, "revoke", "with --list", error) && list(folder, error);
    }
    if (arguments_switch(arguments, "revoke")) {
        return arguments_refuse(arguments, "admin", "with --revoke", error) &&
               revoke_tokens(folder, arguments->operand, error);
    }
    return create(folder, arguments, error);
}

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    return carry_out(arguments, &error) ? STATUS_DONE : command_fail(&error);
}

const struct command command_token = {
    .name = "token",
    .summary = "make, list or revoke the tokens of a daemon's HTTP clients",
    .description = "Prints a new token for the owner NAME, to be given as the API key. Only its "
                   "hash is kept. Run it as the daemon's user; a running daemon needs no restart.",
    .example = "sheaf token ada --state state\n"
               "sheaf token --list --state state\n"
               "sheaf token --revoke ada --state state",
    .operand = "[NAME]",
    .groups = {&group},
    .run = run,
};
