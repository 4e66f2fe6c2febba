#include "host/base/text/pattern.h"
#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char elsewhere[] = "it would send a request, and perhaps the login, to another host";

static bool is_host(struct bytes host, const char *name)
{
    return name != NULL && strlen(name) == host.length &&
           strncasecmp(host.data, name, host.length) == 0;
}

bool gh_host_is_trusted(struct bytes host, const char *own_host)
{
    static const char *const prefixes[] = {"", "api.", "uploads.", "www."};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        const size_t length = strlen(prefixes[index]);
        if (host.length > length && strncasecmp(host.data, prefixes[index], length) == 0) {
            const struct bytes rest = {host.data + length, host.length - length};
            if (is_host(rest, "github.com") || (index < 2 && is_host(rest, own_host))) {
                return true;
            }
        }
    }
    return false;
}

bool gh_repository_is_plain(const char *text)
{
    return pattern_text_matches("^[A-Za-z0-9._/:@+~-]*$", text, false) &&
           !pattern_text_matches("(^|[/:])\\.+(git)?(/|$)|(^|//|@)-", text, true);
}

static bool is_repository(const struct gh_item *item)
{
    return item->role == GH_REPOSITORY || item->role == GH_SOURCE;
}

/* Anything odd between "://" and the path, such as a user or a port, makes it another host. */
static bool names_another_host(const struct gh_item *item, const char *own_host)
{
    const char *const value = item->value;
    const char *const scheme_end = strstr(value, "://");
    if (strcmp(item->name, "hostname") == 0) {
        return !gh_host_is_trusted(bytes_of_text(value), own_host);
    }
    if (!is_repository(item) && item->role != GH_SELECTOR) {
        return false;
    }
    if (scheme_end != NULL) {
        const struct bytes host = {scheme_end + 3, strcspn(scheme_end + 3, "/")};
        return !text_starts_with(value, "https://") || !gh_host_is_trusted(host, own_host);
    }
    const struct bytes first = {value, strcspn(value, "/")};
    const bool has_host = strchr(value, '/') != strrchr(value, '/');
    return is_repository(item) &&
           (strpbrk(value, ":@") != NULL || (has_host && !gh_host_is_trusted(first, own_host)));
}

/* gh's jq can read the environment, and could spell a token so that no mask knows it. */
static bool reads_environment(const struct gh_item *item)
{
    return item->role == GH_QUERY &&
           pattern_text_matches("(^|[^.\"[:alnum:]_])(env|ENV)([^[:alnum:]_]|$)", item->value,
                                true);
}

static void judge_item(const struct gh_item *item, const char *own_host, struct verdict *verdict)
{
    if (reads_environment(item)) {
        verdict_raise(verdict, VERDICT_REFUSE,
                      "its jq program could read the environment, which holds the login; leave "
                      "out env and $ENV, or pipe the output to jq");
    }
    if (is_repository(item) && !gh_repository_is_plain(item->value)) {
        verdict_raise(verdict, VERDICT_REFUSE,
                      "its repository has characters that no name has; write OWNER/NAME");
    }
    /* gh may try a path with its label on, where ".." would lead out of the private folder. */
    if ((item->role == GH_ASSET || item->role == GH_ATTACHMENT) &&
        pattern_text_matches("#.*/\\.\\./", item->value, true)) {
        verdict_raise(verdict, VERDICT_REFUSE,
                      "the label after a # has /../ in it; leave that out");
    }
    if (item->asks) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK,
                      "one of its flags deletes or overwrites history, or changes who has access");
    }
    if (names_another_host(item, own_host)) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK, elsewhere);
    }
}

/* A flag that selects issues takes a list, with commas. */
static void judge_values(const struct gh_item *item, const char *own_host, struct verdict *verdict)
{
    char *const copy = memory_copy_text(item->value);
    char *rest = copy;
    const char *const separators = item->role == GH_SELECTOR && item->name[0] != '\0' ? "," : "";
    for (struct gh_item each = *item; (each.value = strsep(&rest, separators)) != NULL;) {
        judge_item(&each, own_host, verdict);
    }
    free(copy);
}

static bool has_in_order(const struct strings *arguments, const char *words)
{
    for (size_t index = 0; *words != '\0' && index < arguments->count; index++) {
        const size_t length = strcspn(words, " ");
        if (pattern_word_matches((struct bytes){words, length}, arguments->items[index])) {
            words += length + (words[length] == ' ');
        }
    }
    return *words == '\0';
}

/* gh looks past flags and empty words for its command, so these could be any in the table. */
static bool hides_command(const struct strings *arguments, size_t first_word)
{
    const size_t words = has_in_order(arguments, "repo autolink|deploy-key") ? 3 : 2;
    bool hidden = false;
    for (size_t word = 0, index = first_word; word < words && index < arguments->count; word++) {
        hidden = hidden || arguments->items[index][0] == '-' || arguments->items[index][0] == '\0';
        index = gh_skip_repository(arguments, index + 1);
    }
    for (const struct gh_command *each = gh_commands; hidden && each->words != NULL; each++) {
        if (each->flags != NULL && has_in_order(arguments, each->words)) {
            return true;
        }
    }
    return false;
}

/* The flags that mean the same in all of gh's commands, with their values joined or following. */
static void judge_common_flags(const char *argument, const char *next, const char *own_host,
                               struct verdict *verdict)
{
    static const struct {
        const char *patterns;
        char letter;
        struct gh_item item;
    } flags[] = {
        {"--jq|--jq=*|-q*|-[!-]*q*", 'q', {.name = "jq", .role = GH_QUERY}},
        {"--repo|--repo=*|-R*", 'R', {.name = "repo", .role = GH_REPOSITORY}},
        {"--hostname|--hostname=*", '\0', {.name = "hostname", .role = GH_TEXT}},
    };
    for (size_t index = 0; index < COUNT_OF(flags); index++) {
        if (pattern_word_matches(bytes_of_text(flags[index].patterns), argument)) {
            const char *const rest = argument[1] == '-' ? argument + strcspn(argument, "=")
                                                        : strchr(argument, flags[index].letter) + 1;
            struct gh_item item = flags[index].item;
            item.value = rest[0] != '\0' ? rest + (rest[0] == '=') : next != NULL ? next : "";
            judge_item(&item, own_host, verdict);
        }
    }
}

/* For a line whose flags are not known, so that any argument could be one. */
static void judge_each_argument(const struct strings *arguments, const char *own_host,
                                struct verdict *verdict)
{
    for (size_t index = 0; index < arguments->count; index++) {
        const char *const value = arguments->items[index];
        const char *const joined = strchr(value, '=');
        const struct gh_item address = {
            .role = GH_SELECTOR, .value = value[0] == '-' && joined != NULL ? joined + 1 : value};
        judge_item(&address, own_host, verdict);
        judge_common_flags(value, arguments->items[index + 1], own_host, verdict);
    }
}

static void judge_unknown(const struct strings *arguments, size_t first_word, const char *own_host,
                          struct verdict *verdict)
{
    verdict_raise(verdict, VERDICT_ASK, "Sonbal does not know this command of gh");
    if (guards_exposes_credential(GH_NAME, arguments)) {
        verdict_raise(verdict, VERDICT_REFUSE, guards_credential_reason);
    }
    judge_each_argument(arguments, own_host, verdict);
    if (hides_command(arguments, first_word)) {
        verdict_raise(verdict, VERDICT_REFUSE,
                      "a flag stands before the command's words, where it could change what they "
                      "mean; put the flags after them");
    }
}

static void judge_known(const struct gh_line *line, const struct strings *arguments,
                        const char *own_host, struct verdict *verdict)
{
    verdict_raise(verdict, line->command->kind, line->command->reason);
    if (line->has_unknown_flag) {
        /* A row with no flags, for a command that always asks anyway, leaves them all unread. */
        if (line->command->effect == GH_READS || line->command->flags[0] != '\0') {
            verdict_raise(verdict, VERDICT_ALWAYS_ASK, "Sonbal does not know one of its flags");
        }
        judge_each_argument(arguments, own_host, verdict);
    }
    if (line->command->effect == GH_WRITES_ACCOUNT) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK, "it writes outside the project's repositories");
    }
    if (text_starts_with(line->command->words, "auth ") &&
        guards_exposes_credential(GH_NAME, arguments)) {
        verdict_raise(verdict, VERDICT_REFUSE, guards_credential_reason);
    }
    for (size_t index = 0; index < line->count; index++) {
        judge_values(&line->items[index], own_host, verdict);
    }
    if (strcmp(line->command->words, "api") == 0) {
        gh_judge_api(line, verdict);
    }
}

struct verdict gh_judge(const struct strings *arguments, bool may_check_out, const char *own_host)
{
    struct verdict verdict = {VERDICT_RUN, NULL};
    struct gh_line line = gh_parse(arguments);
    if (line.command != NULL) {
        judge_known(&line, arguments, own_host, &verdict);
    } else if (arguments->count > 0) {
        judge_unknown(arguments, line.first_word, own_host, &verdict);
    }
    if (!may_check_out && gh_line_checks_out(&line)) {
        verdict_raise(&verdict, VERDICT_REFUSE,
                      "checking out is off; the user can set \"gh_pr_checkout\": true under "
                      "\"host_tools\" in sonbal.json");
    }
    gh_line_free(&line);
    return verdict;
}
