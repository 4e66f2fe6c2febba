#include "runtime/sandbox/git_disarm.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/folder.h"
#include "runtime/git/settings.h"
#include "runtime/sandbox/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ASIDE ".sandbox"

/* git runs each hook at the top of the work tree, wherever that has been moved. */
#define WORK_TREE_INSIDE GIT_INSIDE "/proc/self/cwd/"

/* How often a file is taken up again because a command changed it during its replacement. */
enum { ROUNDS_MAX = 4 };

/* One file of settings, divided. */
struct division {
    struct buffer text;
    mode_t mode;
    struct strings first; /* What goes before the include, so that a command's setting wins. */
    struct strings kept;
    struct strings removed;
    bool is_unreadable;      /* It is not a regular file, or is too large. */
    bool is_doubtful;        /* git may read it otherwise than the parser has. */
    struct strings included; /* The paths by which it includes its settings for inside. */
    bool overrides_hooks;    /* It has a core.hooksPath under WORK_TREE_INSIDE. */
};

static void division_free(struct division *division)
{
    buffer_free(&division->text);
    strings_free(&division->first);
    strings_free(&division->kept);
    strings_free(&division->removed);
    strings_free(&division->included);
}

/* A command may have taken the name `aside`, so what has it gets a random one. The caller frees
 * that name. */
static char *vacate(int folder, const char *aside)
{
    char *const spare = text_format("%s%s", aside, secret_make("-").text);
    renameat(folder, aside, folder, spare);
    return spare;
}

static bool rename_aside(int folder, const char *name)
{
    char *const aside = text_format("%s" ASIDE, name);
    char *const spare = vacate(folder, aside);
    const bool renamed = renameat(folder, name, folder, aside) == 0 ||
                         renameat(folder, name, folder, spare) == 0 || errno == ENOENT;
    free(spare);
    free(aside);
    return renamed;
}

static void set_aside(struct git_disarming *disarming, const char *path, int folder,
                      const char *name)
{
    char *const whole = text_format("%s/%s", path, name);
    if (rename_aside(folder, name)) {
        strings_add_once(&disarming->moved, whole);
    } else if (errno != EACCES && errno != EPERM && errno != EROFS) {
        /* Where the launcher may not write, no command can have written. */
        sandbox_fail_to("rename", whole);
    }
    free(whole);
}

void git_set_aside(struct git_disarming *disarming, const char *path)
{
    char *const parent = path_parent(path);
    int folder = open_exactly(AT_FDCWD, parent, O_DIRECTORY);
    if (folder >= 0) {
        set_aside(disarming, parent, folder, path_last_name(path));
    } else {
        sandbox_fail_if_unsure(parent);
    }
    io_close(&folder);
    free(parent);
}

/* A submodule's git folder names its work tree. Any other place could be the user's home. */
static bool is_own_work_tree(const struct git_places *places, const char *path, const char *value)
{
    char *const spelled = text_format("%s/%s", value[0] == '/' ? "" : path, value);
    struct resolved resolved = {0};
    resolve(spelled, NULL, &resolved);
    const char *const top = resolved.found.count > 0 ? resolved.found.items[0] : NULL;
    char *const back = top != NULL ? git_follow_pointer(top, ".git") : NULL;
    /* In the root, only a folder whose name starts with a dot has anything that is protected. */
    const char *const inner = top != NULL ? path_beneath(places->root, top) : NULL;
    const bool is_own = resolved.links.count == 0 &&
                        (top == NULL || (back != NULL && strcmp(back, path) == 0) ||
                         (inner != NULL && inner[0] != '.' && strstr(inner, "/.") == NULL));
    free(back);
    resolved_free(&resolved);
    free(spelled);
    return is_own;
}

static bool has_pair(const struct strings *pairs, const char *key, const char *value)
{
    bool found = false;
    for (size_t index = 0; !found && index < pairs->count; index += 2) {
        found =
            strcmp(pairs->items[index], key) == 0 && strcmp(pairs->items[index + 1], value) == 0;
    }
    return found;
}

/* Only with a backslash can one line change the meaning of the next. */
static bool is_plain(const struct buffer *text, const struct strings *pairs)
{
    struct buffer rendered = {0};
    git_config_render(pairs, &rendered);
    const bool plain = strcspn(buffer_text(text), "\\") == text->length ||
                       bytes_equal(buffer_bytes(text), buffer_bytes(&rendered));
    buffer_free(&rendered);
    return plain;
}

/* Divides the file `name` in `holder`, which has settings of the git folder at `path`. */
static struct division divide(const struct git_places *places, const char *path, int holder,
                              const char *name, const struct strings *accepted)
{
    struct division division = {0};
    struct stat status = {0};
    struct strings pairs = {0};
    if (!io_read_file(holder, name, O_NOFOLLOW, GIT_CONFIG_BYTES_MAX, &division.text) ||
        fstatat(holder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        division.is_unreadable = errno != ENOENT && !sandbox_fail_if_unsure(path);
        return division;
    }
    division.mode = status.st_mode;
    division.is_doubtful =
        !git_config_parse(buffer_text(&division.text), &pairs) || !is_plain(&division.text, &pairs);
    for (size_t index = 0; index < pairs.count; index += 2) {
        const char *const key = pairs.items[index];
        const char *const value = pairs.items[index + 1];
        if (strcmp(key, "include.path") == 0 && fnmatch(GIT_INSIDE "/*" ASIDE, value, 0) == 0) {
            strings_add(&division.included, value);
        } else if (strcmp(key, "core.hookspath") == 0 &&
                   text_starts_with(value, WORK_TREE_INSIDE)) {
            division.overrides_hooks = true;
            git_config_add(&division.first, key, value);
        } else if (git_setting_is_harmless(key, value) || has_pair(accepted, key, value) ||
                   (strcmp(key, "core.worktree") == 0 && is_own_work_tree(places, path, value))) {
            git_config_add(&division.kept, key, value);
        } else {
            git_config_add(&division.removed, key, value);
        }
    }
    strings_free(&pairs);
    return division;
}

/* Settings that were there before stay, since nothing tells which keys can have several values. */
static void save_removed(struct git_disarming *disarming, const char *path, int folder,
                         const char *name, const struct division *division)
{
    char *const aside = text_format("%s" ASIDE, name);
    struct strings before = {0};
    struct strings pairs = {0};
    git_config_load(folder, aside, O_NOFOLLOW, &before);
    git_settings_subtract(&before, &division->removed, &pairs);
    strings_extend(&pairs, &division->removed);
    if (division->removed.count > 0) {
        git_file_save(folder, aside, &pairs, division->mode);
        char *const whole = text_format("%s/%s", path, name);
        strings_add_once(&disarming->moved, whole);
        free(whole);
    }
    strings_free(&pairs);
    strings_free(&before);
    free(aside);
}

/* Taking git's lock would make a command's own git fail, which does not wait for it. */
static bool must_wait(struct git_disarming *disarming, int holder, const char *name)
{
    char lock[NAME_MAX];
    snprintf(lock, sizeof lock, "%s.lock", name);
    const bool waits =
        disarming->may_wait && faccessat(holder, lock, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    disarming->has_waited |= waits;
    return waits;
}

/* Writes the harmless settings to a draft, with the include first so that later ones win. */
static bool draft_kept(int holder, const char *include, const struct division *division,
                       struct secret *draft)
{
    struct strings pairs = {0};
    struct buffer text = {0};
    strings_extend(&pairs, &division->first);
    if (division->removed.count > 0 || division->included.count > 0) {
        git_config_add(&pairs, "include.path", include);
    }
    strings_extend(&pairs, &division->kept);
    git_config_render(&pairs, &text);
    const bool drafted = git_file_draft(holder, buffer_bytes(&text), division->mode, draft);
    buffer_free(&text);
    strings_free(&pairs);
    return drafted;
}

static bool is_clean(const struct division *division, const char *include)
{
    const struct strings *const included = &division->included;
    return !division->is_unreadable && !division->is_doubtful && division->removed.count == 0 &&
           division->overrides_hooks == (division->first.count > 0) &&
           (included->count == 0 || (included->count == 1 && strings_contain(included, include)));
}

/* Returns false if the file could not be replaced. The exchange shows what a command wrote since
 * the file was read, and that is then divided in its turn. */
static bool rewrite(struct git_disarming *disarming, const char *path, int folder, int holder,
                    const char *name, struct division *division)
{
    char *const include = text_format(GIT_INSIDE "%s/%s" ASIDE, path, name);
    bool done = is_clean(division, include);
    for (int round = 1; !done && !division->is_unreadable; round++) {
        struct secret draft;
        save_removed(disarming, path, folder, name, division);
        if (!draft_kept(holder, include, division, &draft)) {
            break;
        }
        done = round == 1 && must_wait(disarming, holder, name);
        if (!done && round < ROUNDS_MAX &&
            renameat2(holder, draft.text, holder, name, RENAME_EXCHANGE) == 0) {
            struct division found =
                divide(disarming->places, path, holder, draft.text, &(struct strings){0});
            done = found.text.length == 0 || is_clean(&found, include) ||
                   bytes_equal(buffer_bytes(&found.text), buffer_bytes(&division->text));
            division_free(division);
            *division = found;
        } else if (!done) {
            division->is_unreadable = renameat(holder, draft.text, holder, name) != 0;
            done = !division->is_unreadable;
        }
        unlinkat(holder, draft.text, 0);
    }
    free(include);
    return done;
}

/* The folder that really has the file: another root's sandbox may be guarding this repository. */
static int open_holder(const char *path, int folder, const char *name)
{
    const struct path_node *const entry = git_watch_entry(path, name);
    if (entry == NULL || !git_folder_is_linked(folder, name)) {
        return fcntl(folder, F_DUPFD_CLOEXEC, 0);
    }
    char *const settings = text_format("%s/" GIT_SETTINGS_FOLDER, path);
    git_watch_entry(settings, name);
    free(settings);
    return git_folder_open_settings(folder);
}

/* A missing file is made only at the end of a command, which may be removing the repository. */
static void override_hooks(struct git_disarming *disarming, const char *path, int folder,
                           struct division *division)
{
    if (division->overrides_hooks || faccessat(folder, "objects", F_OK, 0) != 0) {
        return;
    }
    if (division->mode == 0 && disarming->may_wait) {
        disarming->has_waited = true;
        return;
    }
    char *const value = text_format(WORK_TREE_INSIDE "%s", disarming->relative_hooks);
    git_config_add(&division->first, "core.hookspath", value);
    division->mode = division->mode != 0 ? division->mode : S_IRUSR | S_IWUSR;
    char *const whole = text_format("%s/config", path);
    strings_add_once(&disarming->moved, whole);
    free(whole);
    free(value);
}

static void disarm_settings(struct git_disarming *disarming, const char *path, int folder,
                            const char *name, bool is_made)
{
    int holder = open_holder(path, folder, name);
    if (holder < 0 && sandbox_fail_if_unsure(path)) {
        return;
    }
    struct division division = divide(disarming->places, path, holder, name, &(struct strings){0});
    if (is_made && disarming->relative_hooks != NULL && strcmp(name, "config") == 0) {
        override_hooks(disarming, path, folder, &division);
    }
    if (!rewrite(disarming, path, folder, holder, name, &division)) {
        set_aside(disarming, path, folder, name);
    }
    division_free(&division);
    io_close(&holder);
}

void git_disarm_replaced(struct git_disarming *disarming, const char *path, int folder,
                         const char *name)
{
    char *const earlier = text_format("%s/" GIT_SETTINGS_FOLDER "/%s", path, name);
    struct strings accepted = {0};
    git_config_load(AT_FDCWD, earlier, 0, &accepted);
    struct division division = divide(disarming->places, path, folder, name, &accepted);
    int settings = git_folder_open_settings(folder);
    bool saved = true;
    if (division.is_unreadable) {
        set_aside(disarming, path, folder, name);
    } else if (division.mode != 0 && is_clean(&division, "")) {
        saved = git_file_replace(settings, name, buffer_bytes(&division.text), division.mode);
    } else if (division.mode != 0) {
        save_removed(disarming, path, folder, name, &division);
        saved = git_file_save(settings, name, &division.kept, division.mode);
    }
    /* A file that has gone meanwhile may be part of a repository that the user is removing. */
    const bool was_there = division.is_unreadable || division.mode != 0;
    if (was_there && sandbox_failure() == NULL && (!saved || !git_folder_put_link(folder, name))) {
        sandbox_fail_to("write", earlier);
    }
    io_close(&settings);
    division_free(&division);
    strings_free(&accepted);
    free(earlier);
}

/* git's samples never run. */
static bool has_hooks(struct path_node *hooks)
{
    struct path_node *entry = NULL;
    if (hooks == NULL || !S_ISDIR(hooks->mode)) {
        return hooks != NULL && hooks->link != NULL;
    }
    bool found = !path_node_list(hooks, path_cache_select("*"));
    LIST_FOREACH(entry, &hooks->children, sibling)
    {
        found |= fnmatch("*.sample", entry->name, 0) != 0 && (!entry->looked || entry->error == 0);
    }
    return found;
}

static bool leads_inside(const struct path_node *hooks)
{
    return hooks != NULL && hooks->link != NULL && text_starts_with(hooks->link, GIT_INSIDE "/");
}

/* The exchange leaves no moment without `hooks`, in which a command that installs one would fail.
 */
static void disarm_hooks(struct git_disarming *disarming, const char *path, int folder)
{
    struct path_node *const hooks = git_watch_entry(path, "hooks");
    char *const target = text_format(GIT_INSIDE "%s/hooks" ASIDE, path);
    const struct secret draft = secret_make(GIT_DRAFT_PREFIX);
    if (leads_inside(hooks) && strcmp(hooks->link, target) != 0) {
        /* The repository was moved or copied. */
        if (symlinkat(target, folder, draft.text) == 0) {
            renameat(folder, draft.text, folder, "hooks");
        }
    } else if (!leads_inside(hooks) && has_hooks(hooks)) {
        free(vacate(folder, "hooks" ASIDE));
        if (symlinkat(target, folder, "hooks" ASIDE) == 0 &&
            renameat2(folder, "hooks", folder, "hooks" ASIDE, RENAME_EXCHANGE) == 0) {
            strings_take(&disarming->moved, text_format("%s/hooks", path));
        } else {
            set_aside(disarming, path, folder, "hooks");
            if (symlinkat(target, folder, "hooks") != 0) {
                sandbox_fail_if_unsure(path);
            }
        }
    }
    free(target);
}

/* With `commondir`, git takes settings and hooks from the folder that it names. For a linked
 * worktree that is the repository two levels up, which the survey finds by its HEAD. */
static bool has_foreign_commondir(const char *path, int folder)
{
    const struct path_node *const entry = git_watch_entry(path, "commondir");
    struct buffer text = {0};
    if (entry == NULL || !io_read_file(folder, "commondir", O_NOFOLLOW, PATH_MAX, &text)) {
        const bool exists = entry != NULL && errno != ENOENT && !sandbox_fail_if_unsure(path);
        buffer_free(&text);
        return exists;
    }
    char *const common = text_format("%s/../..", path);
    const bool is_worktree = bytes_equal(buffer_bytes(&text), bytes_of_text("../..\n")) &&
                             strcmp(entry->parent->parent->name, "worktrees") == 0 &&
                             git_find_entry(common, "HEAD", S_IFREG) != NULL;
    /* git refuses an empty one, which is what `git worktree add` has just before it writes. */
    const bool is_foreign = text.length > 0 && !is_worktree &&
                            !bytes_equal(buffer_bytes(&text), bytes_of_text(GIT_OWN_COMMONDIR));
    buffer_free(&text);
    free(common);
    return is_foreign;
}

void git_disarm(struct git_disarming *disarming, const char *path, int folder, bool is_made)
{
    if (has_foreign_commondir(path, folder)) {
        set_aside(disarming, path, folder, "commondir");
    }
    for (size_t index = 0; index < GIT_SETTINGS_FILE_COUNT; index++) {
        disarm_settings(disarming, path, folder, git_settings_files[index], is_made);
    }
    disarm_hooks(disarming, path, folder);
}

bool git_is_armed(const struct git_places *places, const char *path, int folder)
{
    struct path_node *const hooks = git_watch_entry(path, "hooks");
    bool armed = has_foreign_commondir(path, folder) || (!leads_inside(hooks) && has_hooks(hooks));
    for (size_t index = 0; !armed && index < GIT_SETTINGS_FILE_COUNT; index++) {
        const char *const name = git_settings_files[index];
        int holder = open_holder(path, folder, name);
        struct division division = divide(places, path, holder, name, &(struct strings){0});
        armed = division.is_unreadable || division.is_doubtful || division.removed.count > 0;
        division_free(&division);
        io_close(&holder);
    }
    return armed;
}
