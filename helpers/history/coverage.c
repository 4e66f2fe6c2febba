#include "helpers/history/coverage.h"

#include "helpers/history/git.h"
#include "host/base/json/value.h"
#include "host/layers/history/project.h"
#include "runtime/base/path.h"
#include "runtime/files/file_rules.h"
#include "runtime/files/secret_names.h"

#include <fcntl.h>
#include <stdlib.h>

enum { LINK_TARGETS_MAX = 1024 };

/* In each rule the first text is a pattern, and the rest are its exceptions. A pattern is relative
 * to the root if it can be, since that is quicker to match. */
struct rules {
    struct strings *items;
    size_t count;
};

static const char *const markers[] = {"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"};

static struct {
    char *root;
    uint64_t max_file_bytes;
    uint64_t max_read_bytes;
    struct rules hidden;
    struct rules read_only;
    struct rules shown;
    struct rules exclude;
    struct rules include;
    struct strings link_targets;
    struct strings file_rules;
} coverage;

/* Whether a pattern can fit something in `folder`. Both are absolute, or both are relative. */
static bool pattern_reaches(const char *pattern, const char *folder)
{
    bool fits = true;
    while (fits) {
        pattern += strspn(pattern, "/");
        folder += strspn(folder, "/");
        if (*pattern == '\0' || *folder == '\0' || strncmp(pattern, "**", 2) == 0) {
            break;
        }
        char *const wanted = text_format("%.*s", (int)strcspn(pattern, "/"), pattern);
        char *const name = text_format("%.*s", (int)strcspn(folder, "/"), folder);
        fits = path_name_fits(wanted, name);
        pattern += strlen(wanted);
        folder += strlen(name);
        free(wanted);
        free(name);
    }
    return fits;
}

static void add_pattern(struct strings *rule, const char *pattern)
{
    const char *const rest = pattern[0] == '/' ? path_beneath(coverage.root, pattern) : NULL;
    strings_add(rule, rest != NULL ? rest : pattern);
}

static void add_rule(struct rules *rules, const char *pattern, const struct strings *exceptions)
{
    if (pattern[0] != '/' || pattern_reaches(pattern, coverage.root)) {
        struct strings rule = {0};
        add_pattern(&rule, pattern);
        for (size_t index = 1; index < exceptions->count; index++) {
            add_pattern(&rule, exceptions->items[index]);
        }
        rules->items = memory_resize(rules->items, (rules->count + 1) * sizeof rule);
        rules->items[rules->count++] = rule;
    }
}

static void read_rules(struct rules *rules, const json_t *list)
{
    while (rules->count > 0) {
        strings_free(&rules->items[--rules->count]);
    }
    for (size_t index = 0; index < json_array_size(list); index++) {
        struct strings texts = project_decode_all(json_array_get(list, index));
        const char *const pattern = texts.count > 0 ? texts.items[0] : "";
        /* The sandbox follows the links in a rule's path. */
        char *const real = pattern[0] == '/' ? path_resolve_partly(pattern) : NULL;
        if (texts.count > 0) {
            add_rule(rules, pattern, &texts);
        }
        if (real != NULL && strcmp(real, pattern) != 0) {
            add_rule(rules, real, &texts);
        }
        free(real);
        strings_free(&texts);
    }
}

void coverage_configure(const json_t *project)
{
    free(coverage.root);
    coverage.root = project_decode(json_object_get(project, "root"));
    coverage.max_file_bytes = (uint64_t)project_number(project, "max_file_bytes");
    coverage.max_read_bytes = (uint64_t)project_number(project, "max_read_bytes");
    read_rules(&coverage.hidden, json_object_get(project, "hidden"));
    read_rules(&coverage.read_only, json_object_get(project, "read_only"));
    read_rules(&coverage.shown, json_object_get(project, "shown"));
    read_rules(&coverage.exclude, json_object_get(project, "exclude"));
    read_rules(&coverage.include, json_object_get(project, "include"));
    strings_free(&coverage.link_targets);
    strings_free(&coverage.file_rules);
    coverage.file_rules = project_decode_all(json_object_get(project, "file_rules"));
}

const char *coverage_root(void)
{
    return coverage.root;
}

uint64_t coverage_max_file_bytes(void)
{
    return coverage.max_file_bytes;
}

static bool pattern_covers(const char *pattern, const char *path)
{
    char *const whole = pattern[0] == '/' ? text_format("%s/%s", coverage.root, path) : NULL;
    const bool covers = path_pattern_covers(pattern, whole != NULL ? whole : path);
    free(whole);
    return covers;
}

static bool rules_cover(const struct rules *rules, const char *path)
{
    for (size_t index = 0; index < rules->count; index++) {
        const struct strings *const rule = &rules->items[index];
        bool covers = pattern_covers(rule->items[0], path);
        for (size_t each = 1; covers && each < rule->count; each++) {
            covers = !pattern_covers(rule->items[each], path);
        }
        if (covers) {
            return true;
        }
    }
    return false;
}

bool coverage_is_hidden(const char *path)
{
    for (size_t index = 0; index < coverage.link_targets.count; index++) {
        const char *const target = coverage.link_targets.items[index];
        const size_t length = strlen(target);
        if (strncmp(path, target, length) == 0 && (path[length] == '\0' || path[length] == '/')) {
            return true;
        }
    }
    return rules_cover(&coverage.hidden, path);
}

bool coverage_has_secret_name(const char *path)
{
    return secret_kind_of_path(path) != SECRET_NONE && !rules_cover(&coverage.shown, path);
}

/* Only a file is followed, so that a command cannot take a folder out of the history by a link. */
bool coverage_follow_link(const char *path)
{
    struct stat status;
    char *const whole = text_format("%s/%s", coverage.root, path);
    char *const real = realpath(whole, NULL);
    const char *const rest = real != NULL ? path_beneath(coverage.root, real) : NULL;
    const bool is_new = rest != NULL && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
                        !coverage_is_hidden(rest) && coverage.link_targets.count < LINK_TARGETS_MAX;
    if (is_new) {
        strings_add(&coverage.link_targets, rest);
    }
    free(real);
    free(whole);
    return is_new;
}

static bool has_entry(const char *path, size_t folder_length, const char *name)
{
    char *const entry = text_format("%.*s%s", (int)folder_length, path, name);
    const bool found = files_get(entry).state.mode != 0;
    free(entry);
    return found;
}

/* A git folder can have any name, such as .bare. The sandbox too knows it by what it holds. */
static bool is_git_setting(const char *path, uint32_t mode)
{
    bool found = git_is_setting(path, mode);
    for (const char *rest = path; !found && rest != NULL;) {
        const size_t length = (size_t)(rest - path);
        char *const usual = text_format(".git/%s", rest);
        found = git_is_setting(usual, mode) && has_entry(path, length, "HEAD") &&
                has_entry(path, length, "objects") && has_entry(path, length, "refs");
        free(usual);
        rest = strchr(rest, '/') != NULL ? strchr(rest, '/') + 1 : NULL;
    }
    return found;
}

bool coverage_is_protected(const char *path, uint32_t mode)
{
    return is_git_setting(path, mode) || path_pattern_covers("**/.sonbal", path) ||
           rules_cover(&coverage.read_only, path);
}

bool coverage_lets_client_read(const char *path, uint64_t size)
{
    char *const none[] = {NULL};
    char *const *const rules = coverage.file_rules.count > 0 ? coverage.file_rules.items : none;
    return size <= coverage.max_read_bytes && !coverage_is_hidden(path) &&
           !coverage_has_secret_name(path) && !is_git_setting(path, S_IFREG) &&
           file_rules_judge(rules, path, false) == FILE_VERDICT_ALLOWED;
}

bool coverage_includes(const char *path)
{
    return rules_cover(&coverage.include, path);
}

/* A pattern with `**` could fit anywhere, and would have every cache read. */
bool coverage_includes_some_of(const char *folder)
{
    for (size_t index = 0; index < coverage.include.count; index++) {
        const char *const pattern = coverage.include.items[index].items[0];
        if (strncmp(pattern, "**", 2) != 0 && pattern_reaches(pattern, folder)) {
            return true;
        }
    }
    return false;
}

enum omission coverage_judge(const char *path, bool is_folder, enum omission inherited)
{
    if (coverage_is_hidden(path)) {
        return OMISSION_HIDDEN;
    }
    if (coverage_includes(path)) {
        return OMISSION_NONE;
    }
    if (inherited != OMISSION_NONE) {
        return inherited;
    }
    if (rules_cover(&coverage.exclude, path)) {
        return OMISSION_EXCLUDED;
    }
    return is_folder && strcmp(path_last_name(path), "node_modules") == 0 && !git_is_inner(path)
               ? OMISSION_REBUILDABLE
               : OMISSION_NONE;
}

bool coverage_folder_is_marked(int folder)
{
    struct stat status;
    for (size_t index = 0; index < COUNT_OF(markers); index++) {
        if (fstatat(folder, markers[index], &status, AT_SYMLINK_NOFOLLOW) == 0) {
            return true;
        }
    }
    return false;
}
