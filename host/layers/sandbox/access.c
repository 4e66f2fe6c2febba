#include "host/layers/sandbox/access.h"

#include "host/base/config/folders.h"
#include "host/base/text/quote.h"
#include "host/layers/sandbox/section.h"
#include "host/layers/sandbox/sensitive.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/egress/network.h"
#include "runtime/files/secret_names.h"
#include "runtime/sandbox/homes.h"
#include "runtime/sandbox/places.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *const access_kind_names[ACCESS_KIND_COUNT] = {
    [ACCESS_HOST] = "host",
    [ACCESS_READ] = "read",
    [ACCESS_WRITE] = "write",
    [ACCESS_PORT] = "port",
};

static void append_word(struct buffer *line, const char *option, const char *word)
{
    buffer_printf(line, option != NULL ? " --%s " : "%s ", option != NULL ? option : "");
    quote_if_needed(line, word);
}

char *access_command_options(const char *root)
{
    struct buffer line = {0};
    append_word(&line, "cwd", root);
    if (folders()->config_is_named) {
        append_word(&line, "config-dir", folders()->config);
    }
    return buffer_finish(&line);
}

char *access_command(enum access_kind kind, const char *value, const char *root)
{
    struct buffer line = {0};
    char *const options = access_command_options(root);
    buffer_append_text(&line, "sonbal allow");
    append_word(&line, kind != ACCESS_HOST ? access_kind_names[kind] : NULL, value);
    buffer_append_text(&line, options);
    free(options);
    return buffer_finish(&line);
}

enum capability access_capability(enum access_kind kind)
{
    return kind == ACCESS_READ    ? CAPABILITY_READ
           : kind == ACCESS_WRITE ? CAPABILITY_WRITE
                                  : CAPABILITY_NETWORK;
}

static const char *parse_host(struct access *access, const char *text)
{
    struct hostname_rules trial = {0};
    const char *const fault = hostname_rules_add(&trial, text, HOSTNAME_ALLOW, "");
    if (fault == NULL) {
        const struct host_rule *const rule = &trial.items[0];
        struct buffer value = {0};
        buffer_printf(&value, "%s%s", rule->is_wildcard ? "*." : "", rule->pattern.host);
        if (rule->pattern.port != 0) {
            buffer_printf(&value, ":%u", rule->pattern.port);
        }
        access->value = buffer_finish(&value);
    }
    hostname_rules_free(&trial);
    return fault;
}

static const char *parse_port(struct access *access, const char *text)
{
    uint64_t number = 0;
    if (!text_read_number(&text, &number) || *text != '\0' || number < 1 || number > UINT16_MAX) {
        return "a port is a whole number from 1 to 65535; write one";
    }
    access->port = (uint16_t)number;
    access->value = text_format("%u", access->port);
    return NULL;
}

/* Drops each "." and each extra slash. Returns NULL if there is a "..", which a link can bend. */
static char *tidy(const char *path)
{
    struct buffer text = {0};
    for (size_t length = 0; *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", length) == 0) {
            buffer_free(&text);
            return NULL;
        }
        if (length > 1 || (length == 1 && path[0] != '.')) {
            buffer_printf(&text, "/%.*s", (int)length, path);
        }
    }
    buffer_append_text(&text, text.length == 0 ? "/" : "");
    return buffer_finish(&text);
}

static const char *check_spelling(enum access_kind kind, const char *path)
{
    char *const match = memory_copy_text(path);
    const struct policy_rule rule = {access_capability(kind), .allow = true, .match = match};
    const char *const fault = text_is_valid(bytes_of_text(path))
                                  ? section_check_match(&rule)
                                  : "sandbox.json cannot hold a name that is not UTF-8; rename it";
    free(match);
    return fault;
}

static const char *parse_path(struct access *access, const char *text, const char *base)
{
    const char *const fault = check_spelling(access->kind, text);
    if (fault != NULL) {
        return fault;
    }
    char *const expanded = folders_expand(text);
    char *const path = text_format("%s/%s", expanded[0] == '/' ? "" : base, expanded);
    struct path_walk walk = path_walk_begin(path);
    while (path_walk_next(&walk)) {
        if (walk.is_link) {
            strings_add(&access->links, walk.entry);
        }
    }
    const bool followed = walk.error == 0;
    access->real = memory_copy_text(walk.folder[0] != '\0' ? walk.folder : "/");
    /* A program inside looks for it by the name that the user knows, which may be a link. */
    access->value = tidy(path);
    access->value = access->value != NULL ? access->value : memory_copy_text(access->real);
    path_walk_free(&walk);
    free(path);
    free(expanded);
    return followed ? check_spelling(access->kind, access->value)
                    : "the path cannot be followed to its end; check its links and permissions";
}

static char *refuse(const char *value, const char *fault)
{
    enum { SHOWN_BYTES = 300 };
    return fault != NULL
               ? text_format("cannot allow \"%.*s\": %s",
                             (int)text_fit(bytes_of_text(value), SHOWN_BYTES), value, fault)
               : NULL;
}

static char *refuse_taking(const char *value, char *fault)
{
    char *const problem = refuse(value, fault);
    free(fault);
    return problem;
}

char *access_parse(struct access *access, enum access_kind kind, const char *text, const char *base)
{
    *access = (struct access){.kind = kind};
    return refuse(text, kind == ACCESS_HOST   ? parse_host(access, text)
                        : kind == ACCESS_PORT ? parse_port(access, text)
                                              : parse_path(access, text, base));
}

static char *refuse_link(const struct access *access, const char *link)
{
    return refuse_taking(access->value,
                         text_format("commands can change the link %s, which leads to %s; name "
                                     "that path if you mean it",
                                     link, access->real));
}

char *access_check(const struct access *access)
{
    if (access->real == NULL) {
        return NULL;
    }
    char *problem = refuse_taking(
        access->value, sensitive_check_opening(access->real, access->kind == ACCESS_WRITE));
    for (size_t index = 0; problem == NULL && index < access->links.count; index++) {
        if (homes_cover(folders()->homes, access->links.items[index])) {
            problem = refuse_link(access, access->links.items[index]);
        }
    }
    return problem;
}

/* A rule for paths that has this effect on the access's kind of use of `path`, or NULL. A
 * right to write includes reading, and a ban on reading includes writing. */
static const struct policy_rule *find_rule(const struct policy *policy, enum access_kind kind,
                                           const char *path, bool allow)
{
    const struct policy_rule *const rule =
        policy_find_rule(policy, access_capability(kind), allow, path);
    return rule != NULL
               ? rule
               : policy_find_rule(policy, allow ? CAPABILITY_WRITE : CAPABILITY_READ, allow, path);
}

static bool is_in_root(const char *root, const char *path)
{
    return strcmp(root, "/") != 0 && path_beneath(root, path) != NULL;
}

static char *refuse_denied(const struct access *access, const char *source)
{
    return refuse_taking(
        access->value,
        text_format("the deny rule at %s covers it; only removing that rule opens it", source));
}

static const char *find_changeable_link(const struct access *access, const struct policy *policy,
                                        const char *root)
{
    for (size_t index = 0; index < access->links.count; index++) {
        const char *const link = access->links.items[index];
        if (is_in_root(root, link) || find_rule(policy, ACCESS_WRITE, link, true) != NULL) {
            return link;
        }
    }
    return NULL;
}

static const struct policy_rule *find_denial(const struct access *access,
                                             const struct policy *policy)
{
    const struct policy_rule *const denial = find_rule(policy, access->kind, access->real, false);
    return denial != NULL ? denial : find_rule(policy, access->kind, access->value, false);
}

static char *judge_path(const struct access *access, const struct policy *policy, const char *root)
{
    const char *const link = find_changeable_link(access, policy, root);
    if (link != NULL) {
        return refuse_link(access, link);
    }
    const struct policy_rule *const denial = find_denial(access, policy);
    if (denial != NULL) {
        return refuse_denied(access, denial->source);
    }
    return refuse(access->value, is_in_root(root, access->real)
                                     ? "it is in the project, which commands have already; an "
                                       "allow rule does not lift the protection of a file there"
                                     : NULL);
}

/* The worst ruling for any of the host's ports. A wildcard is tried with a name that only another
 * wildcard can match. The origin lasts as long as `rules`. */
static struct host_ruling judge_host(const struct access *access,
                                     const struct hostname_rules *rules)
{
    struct hostname_rules wanted = {0};
    hostname_rules_add(&wanted, access->value, HOSTNAME_ALLOW, "");
    struct host_ruling worst = {.verdict = HOST_ALLOWED};
    for (size_t index = 0; index < COUNT_OF(web_ports); index++) {
        const struct endpoint target = host_rule_example(&wanted.items[0], web_ports[index]);
        const struct host_ruling ruling = hostname_rules_judge(rules, &target, NULL);
        worst = worst.verdict == HOST_DENIED || ruling.verdict == HOST_ALLOWED ? worst : ruling;
    }
    hostname_rules_free(&wanted);
    return worst;
}

char *access_judge(const struct access *access, const struct policy *policy, const char *root)
{
    if (access->kind != ACCESS_HOST) {
        return access->real != NULL ? judge_path(access, policy, root) : NULL;
    }
    struct hostname_rules rules = policy_hostname_rules(policy);
    const struct host_ruling ruling = judge_host(access, &rules);
    char *const problem =
        ruling.verdict == HOST_DENIED ? refuse_denied(access, ruling.origin) : NULL;
    hostname_rules_free(&rules);
    return problem;
}

bool access_is_open(const struct access *access, const struct policy *policy, const char *root)
{
    bool open = false;
    if (access->kind == ACCESS_HOST) {
        struct hostname_rules rules = policy_hostname_rules(policy);
        open = judge_host(access, &rules).verdict == HOST_ALLOWED;
        hostname_rules_free(&rules);
    } else if (access->kind == ACCESS_PORT) {
        /* With the host's network, a job's port is the host's. */
        open = !policy_isolates_network(policy);
        for (size_t index = 0; index < policy->published.count; index++) {
            open = open || policy->published.items[index] == access->port;
        }
    } else if (find_denial(access, policy) == NULL) {
        /* Some files of /etc, and secrets in the project, are hidden with no rule. */
        open = is_in_root(root, access->real)
                   ? secret_kind_of_path(path_beneath(root, access->real)) == SECRET_NONE
                   : (find_rule(policy, access->kind, access->value, true) != NULL &&
                      find_changeable_link(access, policy, root) == NULL) ||
                         (access->kind == ACCESS_READ && place_is_system(access->real) &&
                          path_beneath("/etc", access->real) == NULL);
    }
    return open;
}

bool access_includes(const struct access *wider, const struct access *access)
{
    if (wider->real != NULL && access->real != NULL) {
        return (wider->kind == ACCESS_WRITE || access->kind == ACCESS_READ) &&
               path_beneath(wider->value, access->value) != NULL;
    }
    if (wider->kind != ACCESS_HOST || access->kind != ACCESS_HOST) {
        return wider->kind == access->kind && wider->port == access->port;
    }
    struct hostname_rules rules = {0};
    hostname_rules_add(&rules, wider->value, HOSTNAME_ALLOW, "");
    const bool includes = judge_host(access, &rules).verdict == HOST_ALLOWED;
    hostname_rules_free(&rules);
    return includes;
}

char *access_describe(const struct access *access)
{
    static const char *const verbs[] = {
        [ACCESS_HOST] = "connect to",
        [ACCESS_READ] = "read",
        [ACCESS_WRITE] = "read and write",
        [ACCESS_PORT] = "publish, on this machine's 127.0.0.1, their port",
    };
    const bool is_link = access->real != NULL && strcmp(access->real, access->value) != 0;
    return text_format("%s %s%s%s", verbs[access->kind], access->value,
                       is_link ? ", which is " : "", is_link ? access->real : "");
}

struct access access_copy(const struct access *access)
{
    struct access copy = {access->kind, memory_copy_text(access->value), .port = access->port};
    copy.real = access->real != NULL ? memory_copy_text(access->real) : NULL;
    strings_extend(&copy.links, &access->links);
    return copy;
}

void access_free(struct access *access)
{
    free(access->value);
    free(access->real);
    strings_free(&access->links);
    *access = (struct access){0};
}

char *access_try_port(const struct access *access, const struct policy *policy)
{
    /* With the host's network, a job itself holds the port. */
    const int error = access->kind == ACCESS_PORT && policy_isolates_network(policy)
                          ? network_try_port(access->port)
                          : 0;
    const char *const cure = error == EACCES
                                 ? "only root may use so low a port, so serve on one from 1024 up"
                                 : "stop the program that holds it, or serve on another port";
    return error != 0 ? text_format("cannot publish port %u on this machine's 127.0.0.1: %s; %s",
                                    access->port, strerror(error), cure)
                      : NULL;
}
