#include "host/layers/host_tools/grants/grant.h"

#include "host/base/config/settings.h"
#include "host/layers/host_tools/grants/variables.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

void grant_free(struct grant *grant)
{
    free(grant->name);
    free(grant->path);
    free(grant->project);
    strings_free(&grant->allow);
    strings_free(&grant->deny);
    strings_free(&grant->pass_env);
    strings_free(&grant->caller_env);
    *grant = (struct grant){0};
}

char *grant_check_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) ||
           (length > 0 && name[length] != '\0' && strchr("._+-", name[length]) != NULL)) {
        length++;
    }
    if (length == 0 || length > GRANT_NAME_MAX || name[length] != '\0') {
        return text_format("\"%.80s\" is not a program's name; use up to %d letters, digits and "
                           "._+- and start with a letter or digit",
                           name, GRANT_NAME_MAX);
    }
    return text_starts_with(name, "sonbal")
               ? text_format("%s cannot be granted, since it could then approve its own calls; "
                             "grant the program that you need",
                             name)
               : NULL;
}

/* regcomp() takes \d for "d" and [\w] for "\" or "w", so such a deny would refuse nothing. */
static const char *find_foreign_escape(const char *pattern)
{
    const char *members = NULL;
    for (const char *at = pattern; *at != '\0'; at++) {
        const bool escapes = at[0] == '\\' && at[1] != '\0';
        if (escapes && isalpha((unsigned char)at[1]) &&
            (members != NULL || strchr("wWsSbB", at[1]) == NULL)) {
            return at;
        }
        if (escapes && (members == NULL || at[1] == '\\')) {
            at++;
        } else if (members == NULL) {
            members = *at == '[' ? at + 1 + (at[1] == '^') : NULL;
        } else if (text_starts_with(at, "[:") && strstr(at + 2, ":]") != NULL) {
            at = strstr(at + 2, ":]") + 1;
        } else if (*at == ']' && at > members) {
            members = NULL;
        }
    }
    return NULL;
}

static char *check_patterns(const struct strings *patterns)
{
    for (size_t index = 0; index < patterns->count; index++) {
        const char *const pattern = patterns->items[index];
        if (pattern[0] == '\0' || strlen(pattern) > GRANT_PATTERN_MAX) {
            return text_format("a pattern is empty or over %d bytes; write ^ to match every call, "
                               "or split a long one",
                               GRANT_PATTERN_MAX);
        }
        regex_t compiled;
        const int error = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
        if (error != 0) {
            char cause[128];
            regerror(error, &compiled, cause, sizeof cause);
            return text_format("the pattern \"%s\" is wrong: %s; write a POSIX extended expression",
                               pattern, cause);
        }
        regfree(&compiled);
        const char *const escape = find_foreign_escape(pattern);
        if (escape != NULL) {
            return text_format(
                "in the pattern \"%s\", %.2s would match the letter %c; write a POSIX "
                "extended expression, with classes such as [0-9] or [[:space:]]",
                pattern, escape, escape[1]);
        }
    }
    return NULL;
}

char *grant_check(const struct grant *grant)
{
    if (grant->allow.count > GRANT_LIST_MAX || grant->deny.count > GRANT_LIST_MAX ||
        grant->pass_env.count > GRANT_LIST_MAX || grant->caller_env.count > GRANT_LIST_MAX) {
        return text_format("a grant takes up to %d variables, and as many patterns of each kind; "
                           "join patterns with |",
                           GRANT_LIST_MAX);
    }
    for (size_t index = 0; index < grant->pass_env.count; index++) {
        const char *const name = grant->pass_env.items[index];
        if (!environment_name_is_valid(name)) {
            return text_format("\"%.*s\" is not a variable's name; give the name alone, and set "
                               "its value in the server's environment",
                               (int)strcspn(name, "=") + (strchr(name, '=') != NULL), name);
        }
    }
    char *problem = grant_check_name(grant->name);
    for (size_t index = 0; problem == NULL && index < grant->caller_env.count; index++) {
        problem = variables_check_name(grant->caller_env.items[index]);
    }
    problem = problem != NULL ? problem : check_patterns(&grant->allow);
    return problem != NULL ? problem : check_patterns(&grant->deny);
}

bool grant_asks(const struct grant *grant)
{
    return grant->ask || grant->allow.count > 0;
}

void grant_inherit_denials(struct grant *grant, const struct grant *other)
{
    for (size_t index = 0; index < other->deny.count; index++) {
        strings_add_once(&grant->deny, other->deny.items[index]);
    }
}

const char *grant_scope_name(enum grant_scope scope)
{
    return scope == GRANT_PROJECT ? "project" : scope == GRANT_GLOBAL ? "global" : "built-in";
}

bool grant_covers(const struct grant *grant, const char *root)
{
    return grant->scope != GRANT_PROJECT || strcmp(grant->project, root) == 0;
}

static json_t *exact_texts(const struct strings *texts)
{
    json_t *const list = json_array();
    for (size_t index = 0; index < texts->count; index++) {
        if (json_array_append_new(list, json_string(texts->items[index])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *grant_to_json(const struct grant *grant)
{
    json_t *const object =
        json_pack("{s:s,s:s,s:s,s:o,s:o,s:o,s:I,s:b}", "name", grant->name, "path", grant->path,
                  "scope", grant_scope_name(grant->scope), "allow", exact_texts(&grant->allow),
                  "deny", exact_texts(&grant->deny), "pass_env", exact_texts(&grant->pass_env),
                  "timeout_ms", (json_int_t)grant->timeout_ms, "ask", grant_asks(grant));
    if ((grant->project != NULL &&
         json_object_set_new(object, "project", json_string(grant->project)) != 0) ||
        (grant->caller_env.count > 0 &&
         json_object_set_new(object, "caller_env", exact_texts(&grant->caller_env)) != 0)) {
        json_decref(object);
        return NULL;
    }
    return object;
}

bool grant_from_json(struct document *document, json_t *object, struct grant *grant)
{
    static const char *const keys[] = {"name",  "path",       "scope",    "project",
                                       "allow", "deny",       "pass_env", "timeout_ms",
                                       "ask",   "caller_env", NULL};
    const char *name = "";
    const char *path = "";
    const char *scope = "";
    const char *project = NULL;
    *grant = (struct grant){.timeout_ms = GRANT_TIMEOUT_MS};
    if (!document_check_keys(document, object, keys) ||
        !document_text(document, object, "name", &name) ||
        !document_text(document, object, "path", &path) ||
        !document_text(document, object, "scope", &scope) ||
        !document_text(document, object, "project", &project) ||
        !document_texts(document, object, "allow", &grant->allow) ||
        !document_texts(document, object, "deny", &grant->deny) ||
        !document_texts(document, object, "pass_env", &grant->pass_env) ||
        !document_texts(document, object, "caller_env", &grant->caller_env) ||
        !document_boolean(document, object, "ask", &grant->ask) ||
        !document_integer(document, object, "timeout_ms", 1, GRANT_TIMEOUT_MS_MAX,
                          &grant->timeout_ms)) {
        return false;
    }
    grant->name = memory_copy_text(name);
    grant->path = memory_copy_text(path);
    grant->scope = project != NULL ? GRANT_PROJECT : GRANT_GLOBAL;
    grant->project = project != NULL ? memory_copy_text(project) : NULL;
    char *const problem = grant_check_name(name);
    const bool valid =
        problem == NULL && path[0] == '/' && strcmp(scope, grant_scope_name(grant->scope)) == 0;
    free(problem);
    return valid || document_reject(document, (struct place){object, "name", 0},
                                    "this grant's name, path or scope is damaged; take it out, and "
                                    "add it again with `sonbal tools add`");
}

void grants_take(struct grants *grants, struct grant *grant)
{
    grants->items = memory_resize(grants->items, (grants->count + 1) * sizeof *grant);
    grants->items[grants->count++] = *grant;
    *grant = (struct grant){0};
}

struct grant *grants_find(const struct grants *grants, const char *name)
{
    for (size_t index = 0; index < grants->count; index++) {
        if (strcmp(grants->items[index].name, name) == 0) {
            return &grants->items[index];
        }
    }
    return NULL;
}

json_t *grants_to_json(const struct grants *grants)
{
    json_t *const list = json_array();
    for (size_t index = 0; index < grants->count; index++) {
        json_array_append_new(list, grant_to_json(&grants->items[index]));
    }
    return list;
}

void grants_free(struct grants *grants)
{
    for (size_t index = 0; index < grants->count; index++) {
        grant_free(&grants->items[index]);
    }
    free(grants->items);
    *grants = (struct grants){0};
}
