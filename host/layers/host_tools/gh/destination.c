#include "host/layers/host_tools/gh/destination.h"

#include "host/base/config/settings.h"
#include "host/layers/host_tools/gh/helper.h"
#include "host/layers/host_tools/gh/remotes.h"
#include "host/layers/host_tools/guards/gh_target.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { REMOTES_MAX = 64 };

/* The caller's remotes, in the order in which gh prefers them. */
struct listing {
    struct remote {
        const char *name;
        char *repository;
        const char *resolved; /* What `gh repo set-default` stored, or NULL. */
    } items[REMOTES_MAX];
    size_t count;
};

static int rank(const char *name)
{
    static const char *const preferred[] = {"upstream", "github", "origin"};
    int index = 0;
    while (index < (int)COUNT_OF(preferred) && strcasecmp(name, preferred[index]) != 0) {
        index++;
    }
    return index;
}

static struct remote *find_remote(struct listing *listing, struct bytes name)
{
    for (struct remote *each = listing->items; each < listing->items + listing->count; each++) {
        if (strlen(each->name) == name.length && memcmp(each->name, name.data, name.length) == 0) {
            return each;
        }
    }
    return NULL;
}

static void add_remote(struct listing *listing, const char *name, char *repository)
{
    size_t place = listing->count++;
    for (; place > 0 && rank(listing->items[place - 1].name) > rank(name); place--) {
        listing->items[place] = listing->items[place - 1];
    }
    listing->items[place] = (struct remote){name, repository, NULL};
}

/* The listing points into `text`, which is cut into words. */
static void read_listing(char *text, const struct remotes *remotes, struct listing *listing)
{
    for (char *line = NULL; (line = strsep(&text, "\n")) != NULL;) {
        const char *const name = strsep(&line, " \t");
        const char *const value = strsep(&line, " \t");
        if (value == NULL || !gh_repository_is_plain(name)) {
            continue;
        }
        const struct bytes resolves = git_config_subsection(name, "remote", "gh-resolved");
        struct remote *const known =
            find_remote(listing, resolves.data != NULL ? resolves : bytes_of_text(name));
        if (known != NULL && resolves.data != NULL) {
            known->resolved = value;
        } else if (known == NULL && resolves.data == NULL && listing->count < REMOTES_MAX) {
            char *const repository = remotes_resolve(remotes, value);
            if (repository != NULL) {
                add_remote(listing, name, repository);
            }
        }
    }
}

static bool is_on(const char *repository, struct bytes host)
{
    return strncasecmp(repository, host.data, host.length) == 0 && repository[host.length] == '/';
}

static struct bytes host_of(const char *repository)
{
    return (struct bytes){repository, strcspn(repository, "/")};
}

/* As gh chooses among the remotes on one host: the one that was made the default, or the first. */
static char *choose_on(const struct listing *listing, struct bytes host)
{
    const char *first = NULL;
    for (size_t index = 0; index < listing->count; index++) {
        const struct remote *const each = &listing->items[index];
        if (!is_on(each->repository, host)) {
            continue;
        }
        first = first != NULL ? first : each->repository;
        if (each->resolved != NULL && strcmp(each->resolved, "base") == 0) {
            return memory_copy_text(each->repository);
        }
        char *const named =
            each->resolved != NULL ? gh_repository_of_name(each->resolved, GH_DEFAULT_HOST) : NULL;
        if (named != NULL) {
            char *const chosen = text_format("%.*s%s", (int)host.length, first, strchr(named, '/'));
            free(named);
            return chosen;
        }
    }
    return first != NULL ? memory_copy_text(first) : NULL;
}

/* Gives gh's git its answers, so that the caller cannot name other remotes once the call is judged.
 * On a host that is not known to be GitHub's, gh gets one remote in ssh's form, and uses it only if
 * ssh's settings and gh's logins make it a host of gh's. */
static void hold_to(const char *chosen, const struct listing *listing, bool is_trusted,
                    struct strings *environment)
{
    const struct bytes host = host_of(chosen);
    struct buffer remotes = {0};
    struct buffer resolved = {0};
    for (size_t index = 0; index < listing->count && (is_trusted || remotes.length == 0); index++) {
        const struct remote *const each = &listing->items[index];
        if (!is_on(each->repository, host)) {
            continue;
        }
        char *const address = is_trusted ? text_format("https://%s.git", each->repository)
                                         : text_format("git@%.*s:%s.git", (int)host.length, chosen,
                                                       chosen + host.length + 1);
        buffer_printf(&remotes, "%s\t%s (fetch)\n%s\t%s (push)\n", each->name, address, each->name,
                      address);
        buffer_printf(&resolved, "remote.%s.gh-resolved %s\n", each->name,
                      chosen + host.length + 1);
        free(address);
    }
    environment_set(environment, GH_REMOTES_VARIABLE, buffer_text(&remotes));
    environment_set(environment, GH_RESOLVED_VARIABLE, buffer_text(&resolved));
    environment_set(environment, "GH_REPO", is_trusted ? chosen : "");
    buffer_free(&remotes);
    buffer_free(&resolved);
}

/* An empty variable counts as unset, as it does for gh. */
static const char *value_in(const struct strings *variables, const char *name)
{
    const char *const value = variables != NULL && variables->count > 0
                                  ? environment_value(variables->items, name)
                                  : NULL;
    return value != NULL && value[0] != '\0' ? value : NULL;
}

/* Returns the repository that gh is to use where its arguments name none, or NULL. */
static char *settle_default(const struct remotes *remotes, const char *own_host,
                            const struct strings *variables, struct strings *environment,
                            struct verdict *verdict)
{
    const char *const reported = value_in(variables, GH_REMOTES_VARIABLE);
    char *const text = text_format("%.*s", GH_REMOTES_BYTES_MAX, reported != NULL ? reported : "");
    struct listing listing = {0};
    read_listing(text, remotes, &listing);
    const char *named = value_in(variables, "GH_REPO");
    named = named != NULL ? named : value_in(environment, "GH_REPO");
    char *chosen = named != NULL ? gh_repository_of_name(named, remotes->host)
                                 : choose_on(&listing, bytes_of_text(remotes->host));
    if (named == NULL && chosen == NULL && own_host == NULL && listing.count > 0) {
        chosen = choose_on(&listing, host_of(listing.items[0].repository));
    }
    const bool is_trusted = chosen != NULL && gh_host_is_trusted(host_of(chosen), own_host);
    if (named != NULL && chosen == NULL) {
        verdict_raise(verdict, VERDICT_REFUSE, "GH_REPO names no repository; write OWNER/NAME");
    } else if (named != NULL && !is_trusted) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK,
                      "GH_REPO would send a request, and perhaps the login, to another host");
    }
    if (chosen != NULL) {
        hold_to(chosen, &listing, is_trusted || named != NULL, environment);
    } else {
        environment_set(environment, GH_REMOTES_VARIABLE, "");
        environment_set(environment, GH_RESOLVED_VARIABLE, "");
    }
    for (size_t index = 0; index < listing.count; index++) {
        free(listing.items[index].repository);
    }
    free(text);
    return chosen;
}

/* `default_repository` is for a command that is not in the table, whose targets are not known. */
static char *explain(const struct strings *targets, const struct remotes *remotes,
                     const char *default_repository, struct verdict *verdict)
{
    struct buffer places = {0};
    bool foreign = false;
    for (size_t index = 0; index < targets->count; index++) {
        const bool own = strings_contain(&remotes->repositories, targets->items[index]);
        foreign = foreign || !own;
        buffer_append_text(&places, index == 0 ? "it writes to " : ", and to ");
        text_append_escaped(&places, bytes_of_text(targets->items[index]), TEXT_ESCAPE_CONTROLS);
        buffer_append_text(&places, own ? "" : ", which is not one of the project's repositories");
    }
    if (targets->count == 0 && default_repository != NULL) {
        buffer_printf(&places, "its default repository is %s", default_repository);
    }
    char *reason = NULL;
    if (verdict->kind != VERDICT_REFUSE && places.length > 0 &&
        (foreign || verdict->kind != VERDICT_RUN)) {
        const char *const other = verdict->kind != VERDICT_RUN ? verdict->reason : NULL;
        reason = text_format("%s%s%s", other != NULL ? other : "", other != NULL ? ", and " : "",
                             places.data);
        *verdict = (struct verdict){foreign ? VERDICT_ALWAYS_ASK : verdict->kind, reason};
    }
    buffer_free(&places);
    return reason;
}

char *gh_judge_destination(const char *root, const struct strings *arguments,
                           const struct strings *variables, struct strings *environment,
                           struct verdict *verdict)
{
    /* The environment changes below, and its values may move. */
    const char *const named_host = value_in(environment, "GH_HOST");
    char *const host = memory_copy_text(named_host != NULL ? named_host : GH_DEFAULT_HOST);
    struct remotes remotes = remotes_load(root, host);
    char *const chosen =
        settle_default(&remotes, named_host != NULL ? host : NULL, variables, environment, verdict);
    struct gh_line line = gh_parse(arguments);
    struct strings targets = {0};
    gh_list_targets(&line, &(struct gh_defaults){host, chosen}, &targets);
    char *const reason = explain(&targets, &remotes, line.command == NULL ? chosen : NULL, verdict);
    strings_free(&targets);
    gh_line_free(&line);
    free(chosen);
    remotes_free(&remotes);
    free(host);
    return reason;
}
