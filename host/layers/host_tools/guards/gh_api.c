/* Holds `gh api` to the rules that gh's other commands have. */
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/guards/gh.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct rule {
    const char *expression;
    enum verdict_kind kind;
    const char *reason;
};

/* For a request that writes, over its path as normal_path gives it. */
static const struct rule write_rules[] = {
    {"/\\.\\./", VERDICT_REFUSE, "its path has .. in it; spell the path plainly"},
    {"/(user|repos/[^/]+/[^/]+|repositories/[^/]+|users/[^/]+)/[a-z_]*keys[/.]", VERDICT_REFUSE,
     "it changes the keys of an account or a repository, which only the user may do"},
    {"^(/api/v3)?/(authorizations|applications|login|app-manifests|credentials)/|"
     "/(access_tokens|registration-token|remove-token|generate-jitconfig|authorizations)/$",
     VERDICT_REFUSE, "it makes or changes a credential, which only the user may do"},
    {"/secrets/", VERDICT_ALWAYS_ASK, "it changes a secret"},
    {"^(/api/v3)?/(repos/[^/]+/[^/]+|repositories/[^/]+)/(transfer[/.].*)?$", VERDICT_ALWAYS_ASK,
     "it could rename, archive or transfer a repository"},
};

#define REPOSITORY_PATH "^(/api/v3)?/repos/[^/]+/[^/]+/"

/* The writes to a repository that are ordinary work. Any other could overwrite history or give
 * access away, as those to collaborators, hooks, rulesets and branch protection do. */
static const char ordinary_write[] = REPOSITORY_PATH
    "((issues|pulls|comments|labels|milestones|releases|statuses|check-runs|check-suites|contents|"
    "git/(blobs|trees|commits|tags|refs)|commits/.+/comments)/.*|"
    "(merges|merge-upstream|dispatches|deployments(/[^/]+/statuses)?|"
    "actions/(runs|jobs)/[^/]+/(rerun[a-z-]*|(force-)?cancel)|actions/workflows/[^/]+/dispatches)/"
    ")$";

/* gh fills these in from the caller's repository, so they can stand for any word. */
#define PLACEHOLDER "[{:](owner|repo|branch)([^[:alnum:]_]|$)"

/* The places where they cannot change what kind of thing a path names. */
static const char fixed_start[] =
    "^(https://[^/{:]+)?/?(api/v3/)?(repos/[^/]+/[^/?#]+|(orgs|users)/[^/?#]+)";

/* The path alone, decoded, in lower case, with one slash around each name. */
static char *normal_path(const char *endpoint)
{
    const char *const scheme_end = strstr(endpoint, "://");
    const bool absolute =
        scheme_end != NULL && (size_t)(scheme_end - endpoint) < strcspn(endpoint, "/?#");
    const char *cursor = absolute ? scheme_end + 3 + strcspn(scheme_end + 3, "/?#") : endpoint;
    struct buffer decoded = {0};
    while (strchr("?#", *cursor) == NULL) {
        const int letter = (unsigned char)text_read_url_byte(&cursor);
        buffer_printf(&decoded, "%c", letter == '\\' || letter == '\0' ? '/' : tolower(letter));
    }
    struct buffer path = {0};
    buffer_append_text(&path, "/");
    char *rest = decoded.data;
    for (const char *name = NULL; (name = strsep(&rest, "/")) != NULL;) {
        if (name[0] != '\0' && strcmp(name, ".") != 0) {
            buffer_printf(&path, "%s/", name);
        }
    }
    buffer_free(&decoded);
    return path.data;
}

static void judge_placeholders(const char *endpoint, bool writes, struct verdict *verdict)
{
    regex_t compiled;
    regmatch_t start = {0};
    if (regcomp(&compiled, fixed_start, REG_EXTENDED) == 0) {
        const bool found = regexec(&compiled, endpoint, 1, &start, 0) == 0;
        start.rm_eo = found ? start.rm_eo : 0;
        regfree(&compiled);
    }
    /* A request that only reads can do harm only if it becomes the address of another host. */
    const bool hidden = writes ? pattern_text_matches(PLACEHOLDER, endpoint + start.rm_eo, true) ||
                                     pattern_text_matches("[{:]branch", endpoint, true)
                               : pattern_text_matches("^[^/?]*" PLACEHOLDER, endpoint, true);
    if (hidden) {
        verdict_raise(verdict, VERDICT_REFUSE,
                      "a placeholder hides where its path leads; spell out all of it but a leading "
                      "repos/{owner}/{repo}");
    }
}

static bool is_field(const struct gh_item *item)
{
    return strcmp(item->name, "field") == 0 || strcmp(item->name, "raw-field") == 0;
}

static void judge_graphql(const struct gh_line *line, struct verdict *verdict)
{
    for (const struct gh_item *item = line->items; item < line->items + line->count; item++) {
        const bool is_query = is_field(item) && text_starts_with(item->value, "query");
        if (strcmp(item->name, "input") == 0 ||
            (is_query && item->role == GH_FIELD &&
             pattern_text_matches("^[^=]*=@|" PLACEHOLDER, item->value, true)) ||
            (item->name[0] == '\0' && strchr(item->value, '?') != NULL)) {
            verdict_raise(verdict, VERDICT_ALWAYS_ASK,
                          "its GraphQL query is not in the arguments; -f query=... would be read");
        }
        /* A mutation names its target by an opaque ID, which could be in any repository. */
        if (is_query &&
            pattern_text_matches("(^|[^[:alpha:]_])mutation([^[:alnum:]_]|$)", item->value, true)) {
            verdict_raise(verdict, VERDICT_ALWAYS_ASK,
                          "it is a GraphQL mutation, which can write to any repository");
        }
    }
}

/* Servers also take the method from a header, a parameter or a form. */
static bool overrides_method(const struct gh_item *item)
{
    if (strcmp(item->name, "header") == 0) {
        return strcasestr(item->value, "method") != NULL ||
               strcasestr(item->value, "urlencoded") != NULL ||
               strcasestr(item->value, "multipart") != NULL;
    }
    return item->name[0] == '\0' ? pattern_text_matches("[?&](_|%5[fF])[mM%]", item->value, true)
                                 : is_field(item) && strncasecmp(item->value, "_method", 7) == 0;
}

enum method { METHOD_READ, METHOD_WRITE, METHOD_OTHER };

static enum method method_of(const struct gh_line *line)
{
    const struct gh_item *const chosen = gh_line_find(line, "method");
    bool has_body = false;
    for (size_t index = 0; index < line->count; index++) {
        const struct gh_item *const item = &line->items[index];
        has_body = has_body || is_field(item) || strcmp(item->name, "input") == 0;
        if (overrides_method(item)) {
            return METHOD_OTHER;
        }
    }
    const char *const method = chosen != NULL ? chosen->value : has_body ? "POST" : "GET";
    if (strcasecmp(method, "GET") == 0 || strcasecmp(method, "HEAD") == 0) {
        return METHOD_READ;
    }
    return strcasecmp(method, "POST") == 0 || strcasecmp(method, "PUT") == 0 ||
                   strcasecmp(method, "PATCH") == 0
               ? METHOD_WRITE
               : METHOD_OTHER;
}

/* `force` could also be in a file, or in the address. */
static bool may_force(const struct gh_line *line)
{
    for (const struct gh_item *item = line->items; item < line->items + line->count; item++) {
        const bool is_off = item->role == GH_FIELD && strcmp(item->value, "force=false") == 0;
        if (strcmp(item->name, "input") == 0 ||
            (item->name[0] == '\0' && strchr(item->value, '?') != NULL) ||
            (is_field(item) && !is_off &&
             !pattern_text_matches("^(sha|ref)=", item->value, false))) {
            return true;
        }
    }
    return false;
}

static void judge_write(const struct gh_line *line, const char *path, struct verdict *verdict)
{
    for (size_t rule = 0; rule < COUNT_OF(write_rules); rule++) {
        if (pattern_text_matches(write_rules[rule].expression, path, true)) {
            verdict_raise(verdict, write_rules[rule].kind, write_rules[rule].reason);
        }
    }
    if (pattern_text_matches(REPOSITORY_PATH "git/refs/.", path, true) && may_force(line)) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK,
                      "it could force a ref, which overwrites history");
    }
    if (pattern_text_matches(REPOSITORY_PATH, path, true) &&
        !pattern_text_matches(ordinary_write, path, false)) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK,
                      "it could change a repository's settings, or who has access to it");
    }
}

enum gh_effect gh_api_effect(const struct gh_line *line, char **repository)
{
    const struct gh_item *const endpoint = gh_line_find(line, "");
    if (endpoint == NULL || method_of(line) == METHOD_READ) {
        return GH_READS;
    }
    char *const path = normal_path(endpoint->value);
    enum gh_effect effect = GH_WRITES_ACCOUNT;
    if (pattern_text_matches(REPOSITORY_PATH, path, false)) {
        const char *const owner = strstr(path, "/repos/") + strlen("/repos/");
        const char *const name = strchr(owner, '/') + 1;
        *repository = text_format("%.*s", (int)(strchr(name, '/') - owner), owner);
        effect = GH_WRITES_REPOSITORY;
    } else if (pattern_text_matches("^(/api(/v3)?)?/(graphql|markdown(/raw)?)/$", path, false)) {
        /* These take POST to read. judge_graphql finds the queries that write. */
        effect = GH_READS;
    }
    free(path);
    return effect;
}

void gh_judge_api(const struct gh_line *line, struct verdict *verdict)
{
    for (const struct gh_item *item = line->items; item < line->items + line->count; item++) {
        if (strcmp(item->name, "header") == 0 &&
            pattern_text_matches("^ *[hH][oO][sS][tT] *:", item->value, true)) {
            verdict_raise(verdict, VERDICT_ALWAYS_ASK, "it names another host in a header");
        }
    }
    const enum method method = method_of(line);
    if (method == METHOD_OTHER) {
        verdict_raise(verdict, VERDICT_ALWAYS_ASK, "its method is, or could be, DELETE");
    }
    for (size_t index = 0; index < line->count; index++) {
        if (line->items[index].name[0] != '\0') {
            continue;
        }
        judge_placeholders(line->items[index].value, method != METHOD_READ, verdict);
        char *const path = normal_path(line->items[index].value);
        if (method != METHOD_READ) {
            judge_write(line, path, verdict);
        }
        if (strstr(path, "/graphql") != NULL) {
            judge_graphql(line, verdict);
        }
        free(path);
    }
}
