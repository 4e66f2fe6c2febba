#include "host/layers/host_tools/guards/gh_target.h"

#include "host/base/text/pattern.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char account[] = "an account or an organization";

/* Takes `repository`. With NULL, `spelling` is how the line names the place. */
static void add(struct strings *targets, char *repository, const char *spelling)
{
    char *const target =
        repository != NULL ? repository : text_format("whatever \"%.200s\" names", spelling);
    if (strings_contain(targets, target)) {
        free(target);
    } else if (targets->count < GH_TARGETS_MAX) {
        strings_take(targets, target);
    } else {
        free(target);
        free(targets->items[GH_TARGETS_MAX - 1]);
        targets->items[GH_TARGETS_MAX - 1] = memory_copy_text("more places");
    }
}

/* Returns false if the selector is a number or a branch, which gh looks up in its repository. */
static bool add_selector(const struct gh_line *line, const char *selector, struct strings *targets)
{
    const bool is_branch = text_starts_with(line->command->words, "pr ") ||
                           text_starts_with(line->command->words, "issue|pr ");
    if (pattern_text_matches("^#?[0-9]*$", selector, false) ||
        (is_branch && !pattern_text_matches("^[hH][tT][tT][pP][sS]?:|://|/.*#", selector, true))) {
        return false;
    }
    add(targets, gh_repository_of_page(selector), selector);
    return true;
}

static void add_selector_list(const struct gh_line *line, const char *list, struct strings *targets)
{
    char *const copy = memory_copy_text(list);
    char *rest = copy;
    for (const char *selector = NULL; (selector = strsep(&rest, ",")) != NULL;) {
        add_selector(line, selector, targets);
    }
    free(copy);
}

static void list_for_command(const struct gh_line *line, const struct gh_defaults *defaults,
                             struct strings *targets)
{
    const struct gh_item *const chosen = gh_line_find(line, "repo");
    size_t operands = 0;
    size_t naming = 0; /* The operands that say which repository they are in. */
    for (const struct gh_item *item = line->items; item < line->items + line->count; item++) {
        const bool is_operand = item->name[0] == '\0';
        operands += is_operand;
        if (item->role == GH_SELECTOR && is_operand) {
            naming += add_selector(line, item->value, targets);
        } else if (item->role == GH_SELECTOR) {
            add_selector_list(line, item->value, targets);
        } else if (item->role == GH_REPOSITORY && item->value[0] != '\0') {
            add(targets, gh_repository_of_name(item->value, defaults->host), item->value);
            naming += is_operand;
        }
    }
    /* Some releases of `issue develop` make the branch here, wherever the issue is. */
    const bool uses_default =
        (chosen == NULL || chosen->value[0] == '\0') &&
        (operands == 0 || naming < operands || strcmp(line->command->words, "issue develop") == 0);
    if (uses_default && defaults->repository != NULL) {
        add(targets, memory_copy_text(defaults->repository), NULL);
    }
}

/* A placeholder stands for a part of the default repository, but the host is never taken from it.
 */
static char *fill_placeholders(const char *pair, const char *repository)
{
    const char *const name = strchr(pair, '/') + 1;
    struct bytes parts[] = {{pair, strcspn(pair, "/")}, bytes_of_text(name)};
    if (repository != NULL && pattern_text_matches("^(\\{owner\\}|:owner)/", pair, false)) {
        const char *const owner = strchr(repository, '/') + 1;
        parts[0] = (struct bytes){owner, strcspn(owner, "/")};
    }
    if (repository != NULL && (strcmp(name, "{repo}") == 0 || strcmp(name, ":repo") == 0)) {
        parts[1] = bytes_of_text(strrchr(repository, '/') + 1);
    }
    return text_format("%.*s/%s", (int)parts[0].length, parts[0].data, parts[1].data);
}

static char *host_of_request(const struct gh_line *line, const char *endpoint, const char *host)
{
    const struct gh_item *const chosen = gh_line_find(line, "hostname");
    if (!text_starts_with(endpoint, "https://")) {
        return memory_copy_text(chosen != NULL ? chosen->value : host);
    }
    const char *name = endpoint + strlen("https://");
    if (strncasecmp(name, "api.", strlen("api.")) == 0 ||
        strncasecmp(name, "uploads.", strlen("uploads.")) == 0) {
        name = strchr(name, '.') + 1;
    }
    return text_format("%.*s", (int)strcspn(name, "/"), name);
}

static void list_for_api(const struct gh_line *line, const struct gh_defaults *defaults,
                         struct strings *targets)
{
    char *pair = NULL;
    const enum gh_effect effect = gh_api_effect(line, &pair);
    if (effect == GH_READS) {
        return;
    }
    const char *const endpoint = gh_line_find(line, "")->value;
    char *const host = host_of_request(line, endpoint, defaults->host);
    char *const filled = pair != NULL ? fill_placeholders(pair, defaults->repository) : NULL;
    const bool is_plain = filled != NULL && strpbrk(filled, ":@") == NULL;
    add(targets, is_plain ? gh_repository_of_name(filled, host) : NULL, endpoint);
    free(filled);
    free(host);
    free(pair);
}

void gh_list_targets(const struct gh_line *line, const struct gh_defaults *defaults,
                     struct strings *targets)
{
    if (line->command == NULL) {
        return;
    }
    if (strcmp(line->command->words, "api") == 0) {
        list_for_api(line, defaults, targets);
        return;
    }
    /* A flag that is not known may have taken what looks like another for its value. */
    const bool only_reads =
        !line->has_unknown_flag && (gh_line_is_set(line, "help") || gh_line_is_set(line, "list"));
    if (line->command->effect == GH_READS || only_reads) {
        return;
    }
    if (line->command->effect == GH_WRITES_ACCOUNT || gh_line_find(line, "org") != NULL ||
        gh_line_is_set(line, "user")) {
        strings_add(targets, account);
    }
    if (line->command->effect == GH_WRITES_REPOSITORY) {
        list_for_command(line, defaults, targets);
    }
}
