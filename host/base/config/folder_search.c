#include "host/base/config/folder_search.h"

#include "host/base/config/known_folders.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The entries of each kind of folder that restrict commands. */
static const char *const config_policies[] = {"sandbox.json", "sonbal.json", NULL};
static const char *const state_policies[] = {"grants.json", "policies", NULL};

struct search {
    struct folders *found;
    char *default_config;
    char *default_state;
    char *xdg_config; /* NULL without the variable, as is the next. */
    char *xdg_state;
    char *record;
    struct known_folders known;
};

static char *xdg_folder(enum folder_variable variable)
{
    const char *const base = getenv(folder_variable_names[variable]);
    return base != NULL && base[0] == '/' ? text_format("%s/sonbal", base) : NULL;
}

static bool is_same(const char *first, const char *second)
{
    char *const one = path_resolve_partly(first);
    char *const other = path_resolve_partly(second);
    const bool same = strcmp(one, other) == 0;
    free(one);
    free(other);
    return same;
}

static bool is_listed(const struct strings *list, const char *folder)
{
    bool listed = false;
    for (size_t index = 0; !listed && index < list->count; index++) {
        listed = is_same(list->items[index], folder);
    }
    return listed;
}

static void add_distinct(struct strings *list, const char *folder)
{
    if (folder != NULL && !is_listed(list, folder)) {
        strings_add(list, folder);
    }
}

/* An entry counts as present unless it is known to be out of reach. */
static bool holds(const char *folder, const char *name)
{
    char *const path = text_format("%s/%s", folder, name);
    struct stat status;
    const bool present = lstat(path, &status) == 0 || !error_is_out_of_reach(errno);
    free(path);
    return present;
}

/* Returns the first folder of the list, from `start` on, that has the entry `name`; or NULL. */
static const char *find_holder(const struct strings *list, size_t start, const char *name)
{
    for (size_t index = start; index < list->count; index++) {
        if (holds(list->items[index], name)) {
            return list->items[index];
        }
    }
    return NULL;
}

static bool holds_state_policy(const char *folder)
{
    bool found = false;
    for (const char *const *name = state_policies; !found && *name != NULL; name++) {
        found = holds(folder, *name);
    }
    return found;
}

/* Under sudo, HOME may be another user's, who could not read a record that root wrote there. */
static void record_variable(const struct search *search, enum folder_variable variable,
                            const char *folder, const char *usual)
{
    struct stat home;
    if (folder == NULL || is_same(folder, usual) || is_same(folder, system_config_dir)) {
        return;
    }
    const int error = stat(search->found->home, &home) == 0 ? 0 : errno;
    if (error == 0 && home.st_uid == geteuid()) {
        known_folders_add(search->record, variable, folder);
    } else if (error != 0 && !error_is_out_of_reach(error)) {
        log_warning("%s: cannot record %s: %s; run `sonbal doctor` to try again", search->record,
                    folder, strerror(error));
    }
}

/* A process whose folders are both named, as a test's or a service's are, leaves no record. */
static void record_variables(const struct search *search, bool config_by_flag, bool state_by_flag)
{
    const struct folders *const found = search->found;
    if (!found->config_is_named) {
        record_variable(search, VARIABLE_XDG_CONFIG, search->xdg_config, search->default_config);
    } else if (!config_by_flag && !found->state_is_named) {
        record_variable(search, VARIABLE_SONBAL_CONFIG, found->config, search->default_config);
    }
    if (!found->state_is_named) {
        record_variable(search, VARIABLE_XDG_STATE, search->xdg_state, search->default_state);
    } else if (!state_by_flag && !found->config_is_named) {
        record_variable(search, VARIABLE_SONBAL_STATE, found->state, search->default_state);
    }
}

/* A recorded folder may have been temporary, and another user may have taken its path since. One
 * that is missing can be used if it has yet to be made, or holds state, which is made again. */
static bool is_usable(const struct known_folder *folder)
{
    char *const parent =
        text_format("%.*s/", (int)(strrchr(folder->path, '/') - folder->path), folder->path);
    struct stat status;
    const bool exists = stat(folder->path, &status) == 0;
    const bool usable =
        (exists || stat(parent, &status) == 0) &&
        (status.st_uid == geteuid() || (status.st_uid == 0 && (status.st_mode & S_IWOTH) == 0));
    free(parent);
    return usable && (exists || !folder->existed || folder->variable == VARIABLE_XDG_STATE);
}

static void add_recorded(const struct search *search, enum folder_variable variable,
                         struct strings *list)
{
    for (size_t index = 0; index < search->known.count; index++) {
        const struct known_folder *const folder = &search->known.items[index];
        if (folder->variable == variable && is_usable(folder)) {
            add_distinct(list, folder->path);
        }
    }
}

/* Refuses if a folder that a variable once led to has a policy that this process would not read.
 * A folder that SONBAL_CONFIG_DIR or SONBAL_STATE_DIR named is never adopted, because it may have
 * been a trial that allows more than the user wants. */
static bool check_recorded(const struct search *search, const struct known_folder *folder)
{
    const struct folders *const found = search->found;
    const char *const variable = folder_variable_names[folder->variable];
    const bool is_config = folder->variable != VARIABLE_SONBAL_STATE;
    bool dropped = false;
    if (folder->variable == VARIABLE_XDG_CONFIG && !found->config_is_named &&
        search->xdg_config == NULL && folder->existed && !is_usable(folder)) {
        log_error("%s: %s led to this configuration folder before, and now it is missing or "
                  "another user's; restore it, or remove %s to forget it",
                  folder->path, variable, search->record);
        return false;
    }
    if (folder->variable == VARIABLE_SONBAL_CONFIG && !found->config_is_named) {
        for (const char *const *name = config_policies; *name != NULL; name++) {
            const char *const holder = find_holder(&found->searched, 0, *name);
            dropped |= holds(folder->path, *name) &&
                       (holder == NULL || strcmp(holder, system_config_dir) == 0);
        }
    } else if (folder->variable == VARIABLE_SONBAL_STATE && !found->state_is_named) {
        dropped = holds_state_policy(folder->path) && !holds_state_policy(found->state);
    }
    if (dropped) {
        log_error("%s: this folder holds policy, and %s, which led to it before, is not set; name "
                  "the folder to use with %s, or remove %s to forget it",
                  folder->path, variable, is_config ? "--config-dir" : "--state-dir",
                  search->record);
    }
    return !dropped;
}

static bool refuse_ambiguous(const struct search *search, const char *first, const char *second,
                             const char *what, const char *flag)
{
    log_error("%s and %s both hold %s, and no variable says which is meant; keep one, name one "
              "with %s, or remove %s to forget the folders that variables led to",
              first, second, what, flag, search->record);
    return false;
}

/* A file in the folder that XDG_CONFIG_HOME names now is the one that is meant. Among the user's
 * other folders there is no such order, so two of them must not have a file of the same name. */
static bool check_unambiguous(const struct search *search, const struct strings *personal)
{
    bool clear = true;
    for (size_t index = search->xdg_config != NULL; clear && index + 1 < personal->count; index++) {
        struct strings names = {0};
        locked_file_list(personal->items[index], &names);
        for (size_t each = 0; clear && each < names.count; each++) {
            const char *const name = names.items[each];
            const char *const other = find_holder(personal, index + 1, name);
            if (fnmatch("*.json", name, 0) == 0 && other != NULL &&
                (search->xdg_config == NULL || !holds(search->xdg_config, name))) {
                clear =
                    refuse_ambiguous(search, personal->items[index], other, name, "--config-dir");
            }
        }
        strings_free(&names);
    }
    return clear;
}

/* Adds a personal folder to those searched, unless this user cannot reach the place where it would
 * be. Returns false after logging, if something is there that cannot be used as a folder. */
static bool add_searched(struct folders *found, const char *folder)
{
    struct stat status;
    const bool is_there = lstat(folder, &status) == 0;
    const int error = is_there && stat(folder, &status) == 0 ? 0 : errno;
    if (is_there && (error == 0 ? !S_ISDIR(status.st_mode) : error_is_out_of_reach(error))) {
        log_error("%s: this is not a folder, or is a link that leads nowhere; repair it, or remove "
                  "it",
                  folder);
        return false;
    }
    if (error != 0 && !error_is_out_of_reach(error)) {
        log_error("%s: cannot tell whether this configuration folder is there: %s; try again, or "
                  "name one with --config-dir",
                  folder, strerror(error));
        return false;
    }
    if (error == 0 || error == ENOENT) {
        add_distinct(&found->searched, folder);
    }
    return true;
}

static bool choose_config(const struct search *search)
{
    struct folders *const found = search->found;
    struct strings personal = {0};
    add_distinct(&personal, search->xdg_config);
    add_recorded(search, VARIABLE_XDG_CONFIG, &personal);
    add_distinct(&personal, search->default_config);
    bool chosen = found->config_is_named || check_unambiguous(search, &personal);
    add_distinct(&found->searched, found->config);
    if (!found->config_is_named || is_listed(&personal, found->config)) {
        for (size_t index = 0; chosen && index < personal.count; index++) {
            chosen = add_searched(found, personal.items[index]);
        }
        add_distinct(&found->searched, system_config_dir);
    }
    if (found->config == NULL && found->searched.count > 0) {
        found->config = memory_copy_text(found->searched.items[0]);
    }
    strings_free(&personal);
    return chosen;
}

/* Without the variable, the folder that holds policy is the one that is meant. */
static bool choose_state(const struct search *search)
{
    struct folders *const found = search->found;
    if (found->state != NULL || search->xdg_state != NULL) {
        found->state = found->state != NULL ? found->state : memory_copy_text(search->xdg_state);
        return true;
    }
    struct strings candidates = {0};
    add_recorded(search, VARIABLE_XDG_STATE, &candidates);
    const char *const usual = candidates.count > 0 ? candidates.items[0] : search->default_state;
    add_distinct(&candidates, search->default_state);
    const char *holder = NULL;
    bool chosen = true;
    for (size_t index = 0; chosen && index < candidates.count; index++) {
        const char *const folder = candidates.items[index];
        if (holds_state_policy(folder)) {
            chosen = holder == NULL ||
                     refuse_ambiguous(search, holder, folder, "grants or policies", "--state-dir");
            holder = folder;
        }
    }
    found->state = memory_copy_text(holder != NULL ? holder : usual);
    strings_free(&candidates);
    return chosen;
}

/* Each spelling is kept, because a link on the way to a folder must be protected too. */
static void list_all(const struct search *search)
{
    struct folders *const found = search->found;
    strings_add_once(&found->all_config, found->config);
    strings_add_once(&found->all_config, search->xdg_config);
    strings_add_once(&found->all_config, search->default_config);
    strings_add_once(&found->all_config, system_config_dir);
    strings_add_once(&found->all_state, found->state);
    strings_add_once(&found->all_state, search->xdg_state);
    strings_add_once(&found->all_state, search->default_state);
    for (size_t index = 0; index < search->known.count; index++) {
        const struct known_folder *const folder = &search->known.items[index];
        const bool is_config =
            folder->variable == VARIABLE_XDG_CONFIG || folder->variable == VARIABLE_SONBAL_CONFIG;
        strings_add_once(is_config ? &found->all_config : &found->all_state, folder->path);
    }
}

bool folder_search(struct folders *found, bool config_by_flag, bool state_by_flag)
{
    struct search search = {
        .found = found,
        .default_config = text_format("%s/.config/sonbal", found->home),
        .default_state = text_format("%s/.local/state/sonbal", found->home),
        .xdg_config = xdg_folder(VARIABLE_XDG_CONFIG),
        .xdg_state = xdg_folder(VARIABLE_XDG_STATE),
    };
    search.record = text_format("%s/folders.json", search.default_state);
    record_variables(&search, config_by_flag, state_by_flag);
    char *const problem = known_folders_read(search.record, &search.known);
    bool good = problem == NULL || (found->config_is_named && found->state_is_named);
    if (!good) {
        log_error("%s", problem);
    }
    good = good && choose_config(&search) && choose_state(&search);
    for (size_t index = 0; good && index < search.known.count; index++) {
        good = check_recorded(&search, &search.known.items[index]);
    }
    list_all(&search);
    known_folders_free(&search.known);
    free(problem);
    free(search.record);
    free(search.xdg_state);
    free(search.xdg_config);
    free(search.default_state);
    free(search.default_config);
    return good;
}
