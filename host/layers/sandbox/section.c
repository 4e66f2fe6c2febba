#include "host/layers/sandbox/section.h"

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/secret_names.h"

#include <limits.h>
#include <pthread.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

bool section_read_choice(struct document *document, const json_t *object, const char *key,
                         const char *const *names, size_t *choice)
{
    const char *text = NULL;
    if (!document_text(document, object, key, &text) || text == NULL) {
        return document->problem == NULL;
    }
    *choice = 0;
    while (names[*choice] != NULL && strcmp(names[*choice], text) != 0) {
        ++*choice;
    }
    if (names[*choice] != NULL) {
        return true;
    }
    struct buffer list = {0};
    for (size_t index = 0; names[index] != NULL; index++) {
        buffer_printf(&list, "%s\"%s\"", index > 0 ? " or " : "", names[index]);
    }
    document_reject(document, (struct place){object, key, 0},
                    "\"%s\" cannot be \"%.80s\"; write exactly %s", key, text, buffer_text(&list));
    buffer_free(&list);
    return false;
}

#define IF_LITERAL ". If a name really has that character, write ? in its place"

/* The syntax of shells, regular expressions and other systems. A rule takes it as part of a name,
 * and so would protect nothing. Each expression leaves alone the names that web frameworks and
 * compilers make, such as [id].tsx, (group), $id.tsx, {{name}} and Outer$Inner.class. */
static const struct {
    const char *expression;
    const char *fault;
} foreign_syntax[] = {
    {"[[:cntrl:]]", "it has a control character, as from \\t or \\n; separate folders with /"},
    {"^[[:alpha:]][[:alnum:]+]*://|^[[:alpha:]]:[/\\]",
     "it is a URL or a Windows path; write a path on this machine, or use \"sandbox_network\" for "
     "a host"},
    {"^\\^|[^/]\\$$|\\||\\.\\+|\\\\\\.|(^|/)\\.\\*[^/]+\\.\\*$",
     "a regular expression is not understood; list each path, with * and ? as "
     "wildcards" IF_LITERAL},
    {"\\\\", "a backslash neither escapes nor separates; write / between folders" IF_LITERAL},
    {"\\$[{(]|\\$[A-Z_][A-Z0-9_]+([^[:alnum:]]|$)|%[A-Z_]{3,}%|`",
     "variables are not expanded; write the whole path, or start it with ~/" IF_LITERAL},
    {"\\{[^}]*(,|\\.\\.)[^}]*\\}", "braces are not expanded; list each path by itself" IF_LITERAL},
    {"(^|/)!|[@+!]\\(",
     "! and extended globs are not understood; list the paths to deny" IF_LITERAL},
    /* Brackets are a set of characters only in a name that also has a wildcard. */
    {"(^|/)[^/*?]*(\\[([!^][^]/]+|([[:alnum:]]-[[:alnum:]])+|[A-Z][a-z]|[a-z][A-Z]|:[a-z]+:)\\]|"
     "[[:alnum:]]\\[[[:alnum:]]{2,}\\])[^/*?]*(/|$)",
     "brackets are literal in a name without * or ?; list each path, or use ?" IF_LITERAL},
    /* A route's parameter is a word, and these are not. */
    {"(^|/)[^/*?]*\\[([a-hj-z][a-z]|i[a-ce-z]|[0-9]{2,}|abc[a-z]*|xyz)\\][^/*?]*(/|$)",
     "brackets are literal in a name without * or ?; list each path, or use ?" IF_LITERAL},
    {"[,;] ?([*~/]|\\.[[:alpha:]]+[,;.]|\\.env)|, \\.",
     "it looks like several paths; give each as an item of \"match\"" IF_LITERAL},
    {"^(['\"]|\xE2\x80[\x98\x9C])", "quotes would be part of the name; remove them" IF_LITERAL},
    {"\xC2\xA0|\xE2\x80\x8B|\xEF\xBB\xBF", "it has an invisible character or a no-break space, as "
                                           "from pasting; type it again" IF_LITERAL},
    {"^/(\\.[[:alpha:]]|\\*\\.)",
     "a leading / is the top of the machine, not of the project as in .gitignore; remove it"},
};

static regex_t compiled_syntax[COUNT_OF(foreign_syntax)];

/* The expressions are constant, so only a lack of memory can fail them. */
static void compile_syntax(void)
{
    for (size_t index = 0; index < COUNT_OF(foreign_syntax); index++) {
        if (regcomp(&compiled_syntax[index], foreign_syntax[index].expression,
                    REG_EXTENDED | REG_NOSUB) != 0) {
            memory_exhausted();
        }
    }
}

const char *section_find_foreign_syntax(const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_syntax);
    for (size_t index = 0; index < COUNT_OF(foreign_syntax); index++) {
        if (regexec(&compiled_syntax[index], path, 0, NULL, 0) != REG_NOMATCH) {
            return foreign_syntax[index].fault;
        }
    }
    return NULL;
}

const char *section_check_match(const struct policy_rule *rule)
{
    const char *const match = rule->match;
    if (rule->capability == CAPABILITY_NETWORK) {
        struct hostname_rules trial = {0};
        const char *const fault = hostname_rules_add(
            &trial, match, rule->allow ? HOSTNAME_ALLOW : HOSTNAME_DENY, rule->source);
        hostname_rules_free(&trial);
        return fault;
    }
    const size_t length = strlen(match);
    if (length == 0 || length >= PATH_MAX) {
        return "a path has 1 to 4,095 bytes; write one, such as \".env\" or \"~/.cache\"";
    }
    if (match[0] == ' ' || match[length - 1] == ' ') {
        return "it starts or ends with a space; remove that";
    }
    if (match[0] == '$' || (match[0] == '~' && match[1] != '\0' && match[1] != '/')) {
        return "only \"~/\" is expanded; write that, or the whole path";
    }
    for (const char *stars = match; (stars = strstr(stars, "**")) != NULL; stars += 2) {
        if ((stars > match && stars[-1] != '/') || (stars[2] != '/' && stars[2] != '\0')) {
            return "\"**\" stands for any number of folders only as a whole name; write it as in "
                   "\"**/*.pem\"";
        }
    }
    if (!rule->allow) {
        return section_find_foreign_syntax(match);
    }
    return strpbrk(match, "*?") != NULL
               ? "only a deny rule can have a wildcard; name the folder or each file"
               : NULL;
}

static void read_exceptions(struct document *document, const json_t *object,
                            struct policy_rule *rule)
{
    const json_t *const list = json_object_get(object, "except");
    if (list != NULL && (rule->allow || rule->capability == CAPABILITY_NETWORK)) {
        document_reject(document, (struct place){object, "except", 0},
                        "only a deny rule for paths takes \"except\"; write a rule of the opposite "
                        "effect, and for hosts put it first");
    }
    document_texts(document, object, "except", &rule->exceptions);
    for (size_t index = 0; document->problem == NULL && index < rule->exceptions.count; index++) {
        rule->match = rule->exceptions.items[index];
        const char *const fault = section_check_match(rule);
        if (fault != NULL) {
            document_reject(document, (struct place){list, NULL, index}, "cannot use \"%.80s\": %s",
                            rule->match, fault);
        }
    }
}

static bool count_match(struct section_reader *reader, struct place place)
{
    return (++reader->matches <= FILE_MATCHES_MAX && reader->path_bytes <= FILE_PATHS_BYTES_MAX) ||
           document_reject(reader->document, place,
                           "the rules have more than %d hosts and paths, or %d bytes of them; use "
                           "wildcards and folders",
                           FILE_MATCHES_MAX, FILE_PATHS_BYTES_MAX);
}

static bool starts_as_init_did(const struct policy_rule *rule, const struct strings *matches)
{
    const size_t first = matches->count > 0 && strcmp(matches->items[0], ".env") == 0;
    return rule->capability == CAPABILITY_READ && !rule->allow && rule->exceptions.count == 0 &&
           matches->count > first && strcmp(matches->items[first], ".env.local") == 0;
}

static bool read_rule(struct section_reader *reader, json_t *object, struct place place,
                      struct policy_rules *rules)
{
    static const char *const keys[] = {"capability", "match", "effect", "except", NULL};
    struct document *const document = reader->document;
    size_t capability = SIZE_MAX;
    size_t effect = SIZE_MAX;
    struct strings matches = {0};
    if (json_is_object(object) && document_check_keys(document, object, keys) &&
        section_read_choice(document, object, "capability", capability_names, &capability) &&
        section_read_choice(document, object, "effect",
                            (const char *[]){"deny", "allow", "ask", NULL}, &effect)) {
        document_texts(document, object, "match", &matches);
    }
    if (capability == SIZE_MAX || effect == SIZE_MAX || json_object_get(object, "match") == NULL) {
        document_reject(
            document, place,
            "this rule is incomplete; give it \"capability\", \"match\" and \"effect\"");
    }
    char *const source = document_locate(document, place);
    struct policy_rule rule = {.capability = (enum capability)capability,
                               .allow = effect == 1,
                               .asks = effect == 2,
                               .source = source};
    if (rule.asks && rule.capability != CAPABILITY_NETWORK) {
        document_reject(document, (struct place){object, "effect", 0},
                        "only a rule for hosts can ask; write \"allow\" or \"deny\", and the model "
                        "can ask for a path with request_access");
    }
    if (document->problem == NULL) {
        read_exceptions(document, object, &rule);
    }
    for (size_t index = 0; document->problem == NULL && index < matches.count; index++) {
        rule.match = matches.items[index];
        rule.is_starter = starts_as_init_did(&rule, &matches) &&
                          strpbrk(rule.match, "*?") == NULL && rule.match[0] != '/' &&
                          rule.match[0] != '~' && strstr(rule.match, "..") == NULL &&
                          text_starts_with(path_last_name(rule.match), ".env") &&
                          secret_kind_of_path(rule.match) == SECRET_WHOLE;
        /* Each path has its own copy of the exceptions. */
        reader->matches += rule.exceptions.count;
        for (size_t each = 0; each < rule.exceptions.count; each++) {
            reader->path_bytes += strlen(rule.exceptions.items[each]);
        }
        const char *const fault = section_check_match(&rule);
        reader->path_bytes += strlen(rule.match);
        if (fault != NULL) {
            document_reject(document, (struct place){json_object_get(object, "match"), NULL, index},
                            "cannot use \"%.80s\": %s", rule.match, fault);
        } else if (count_match(reader, place)) {
            policy_rules_add(rules, &rule);
        }
    }
    free(source);
    strings_free(&rule.exceptions);
    strings_free(&matches);
    return document->problem == NULL;
}

static bool read_ports(struct document *document, json_t *list, struct port_list *ports)
{
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (list, index, item) {
        const double port = json_number_value(item);
        if (port < 1 || port > UINT16_MAX || port != (uint16_t)port || index == NETWORK_PORTS_MAX) {
            return document_reject(document, (struct place){list, NULL, index},
                                   "\"publishPorts\" takes up to %d whole numbers from 1 to 65535; "
                                   "write them without quotes",
                                   NETWORK_PORTS_MAX);
        }
        ports->items[ports->count++] = (uint16_t)port;
    }
    return true;
}

static bool read_secrets(struct section_reader *reader, json_t *object, struct strings *shown)
{
    struct document *const document = reader->document;
    json_t *secrets = NULL;
    if (document_object(document, object, "secrets", &secrets) && secrets != NULL &&
        document_check_keys(document, secrets, (const char *[]){"show", NULL})) {
        document_texts(document, secrets, "show", shown);
    }
    for (size_t index = 0; document->problem == NULL && index < shown->count; index++) {
        const struct policy_rule like = {.capability = CAPABILITY_READ,
                                         .match = shown->items[index]};
        const struct place place = {json_object_get(secrets, "show"), NULL, index};
        const char *const fault = section_check_match(&like);
        reader->path_bytes += strlen(like.match);
        if (fault != NULL) {
            document_reject(document, place, "cannot use \"%.80s\": %s", like.match, fault);
        } else {
            count_match(reader, place);
        }
    }
    return document->problem == NULL;
}

bool section_read(struct section_reader *reader, json_t *object, struct section *section)
{
    struct document *const document = reader->document;
    size_t network = SIZE_MAX;
    size_t unlisted = SIZE_MAX;
    json_t *rules = NULL;
    json_t *ports = NULL;
    bool good =
        section_read_choice(document, object, "networkAccess", network_access_names, &network) &&
        section_read_choice(document, object, "unlistedHosts",
                            (const char *[]){"deny", "ask", NULL}, &unlisted) &&
        document_array(document, object, "rules", &rules) &&
        document_array(document, object, "publishPorts", &ports) &&
        read_ports(document, ports, &section->published) &&
        read_secrets(reader, object, &section->shown_secrets);
    if (good && network != SIZE_MAX) {
        section->network = (enum network_access)network;
        section->network_source =
            document_locate(document, (struct place){object, "networkAccess", 0});
    }
    if (good && unlisted != SIZE_MAX) {
        section->asks_unlisted = unlisted == 1;
        section->unlisted_source =
            document_locate(document, (struct place){object, "unlistedHosts", 0});
    }
    if (json_array_size(rules) > FILE_MATCHES_MAX) {
        return document_reject(document, (struct place){object, "rules", 0},
                               "there are more than %d rules; use fewer", FILE_MATCHES_MAX);
    }
    for (size_t index = 0; good && index < json_array_size(rules); index++) {
        good = read_rule(reader, json_array_get(rules, index), (struct place){rules, NULL, index},
                         &section->rules);
    }
    return good;
}

void section_free(struct section *section)
{
    strings_free(&section->shown_secrets);
    free(section->root);
    free(section->network_source);
    free(section->unlisted_source);
    policy_rules_free(&section->rules);
}
