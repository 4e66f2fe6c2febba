#include "host/layers/host_tools/grants/reach.h"

#include "host/base/config/folders.h"
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/grants/mentions.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/files/secret_lines.h"
#include "runtime/files/secret_names.h"
#include "runtime/sandbox/places.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEPS_MAX = 500 * 1000, ACCOUNT_BYTES = 16 * 1024, SETTINGS_BYTES_MAX = 64 * 1024 };

enum finding { FINDS_NOTHING, FINDS_HIDDEN, FINDS_OUTSIDE, FINDS_TOO_MUCH };

struct identity {
    dev_t device;
    ino_t inode;
};

struct survey {
    const char *root;
    /* Hidden files are known by device and inode, which covers every other name that they have.
     * The list is sorted. */
    struct identity *hidden;
    size_t hidden_count;
    struct strings searched; /* The folders that the call names, and that hold nothing to report. */
    size_t steps;
};

static bool take_step(struct survey *survey)
{
    return ++survey->steps <= STEPS_MAX;
}

/* Adds the paths in `folder` whose names fit `pattern`. */
static void add_fitting(struct survey *survey, const char *folder, const char *pattern,
                        struct strings *paths)
{
    if (strpbrk(pattern, "*?") == NULL) {
        strings_take(paths, text_format("%s/%s", folder, pattern));
    }
    if (!path_name_fits_others(pattern)) {
        return;
    }
    DIR *const listing = opendir(folder[0] != '\0' ? folder : "/");
    if (listing == NULL) {
        survey->steps += error_is_out_of_reach(errno) ? 0 : STEPS_MAX;
        return;
    }
    for (const struct dirent *entry = NULL; (entry = io_next_entry(listing)) != NULL;) {
        const char *const name = entry->d_name;
        if (path_name_fits(pattern, name) && take_step(survey)) {
            strings_take(paths, text_format("%s/%s", folder, name));
        }
    }
    closedir(listing);
}

/* Adds every folder under those in the list, through no link. */
static void add_subfolders(struct survey *survey, struct strings *folders)
{
    for (size_t next = 0; next < folders->count && take_step(survey); next++) {
        DIR *const listing = opendir(folders->items[next][0] != '\0' ? folders->items[next] : "/");
        const struct dirent *entry = NULL;
        while (listing != NULL && (entry = io_next_entry(listing)) != NULL) {
            struct stat status = {.st_mode = entry->d_type == DT_DIR ? S_IFDIR : 0};
            if (entry->d_type == DT_UNKNOWN) {
                fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
            }
            if (S_ISDIR(status.st_mode)) {
                strings_take(folders, text_format("%s/%s", folders->items[next], entry->d_name));
            }
        }
        if (listing != NULL) {
            closedir(listing);
        } else if (!error_is_out_of_reach(errno)) {
            survey->steps += STEPS_MAX;
        }
    }
}

static void learn_hidden(struct survey *survey, const char *pattern)
{
    struct strings paths = {0};
    char *const names = memory_copy_text(pattern);
    char *rest = names;
    strings_add(&paths, "");
    for (const char *name = NULL; (name = strsep(&rest, "/")) != NULL;) {
        struct strings deeper = {0};
        if (name[0] == '\0') {
            continue;
        }
        if (strcmp(name, "**") == 0) {
            add_subfolders(survey, &paths);
            continue;
        }
        for (size_t index = 0; index < paths.count; index++) {
            add_fitting(survey, paths.items[index], name, &deeper);
        }
        strings_free(&paths);
        paths = deeper;
    }
    survey->hidden = memory_resize(survey->hidden, (survey->hidden_count + paths.count + 1) *
                                                       sizeof *survey->hidden);
    for (size_t index = 0; index < paths.count; index++) {
        struct stat status;
        if (stat(paths.items[index], &status) == 0) {
            survey->hidden[survey->hidden_count++] =
                (struct identity){status.st_dev, status.st_ino};
        }
    }
    strings_free(&paths);
    free(names);
}

static int compare_identities(const void *first, const void *second)
{
    const struct identity *const one = first;
    const struct identity *const other = second;
    return one->inode != other->inode
               ? (one->inode > other->inode ? 1 : -1)
               : (one->device > other->device) - (one->device < other->device);
}

/* Only the launcher knows who wrote such a file, so here each one counts as hidden. */
static bool is_secret(const char *root, const char *path, const struct stat *status)
{
    const char *const rest = S_ISDIR(status->st_mode) ? NULL : path_beneath(root, path);
    const enum secret_kind kind = rest != NULL ? secret_kind_of_path(rest) : SECRET_NONE;
    struct buffer text = {0};
    struct buffer kept = {0};
    bool secret = kind != SECRET_NONE;
    if (secret && S_ISREG(status->st_mode) &&
        io_read_file(AT_FDCWD, path, 0, SETTINGS_BYTES_MAX, &text)) {
        secret = kind == SECRET_LINES ? secret_lines_remove(buffer_bytes(&text), &kept)
                                      : !secret_is_public(buffer_bytes(&text));
    }
    buffer_free(&kept);
    buffer_free(&text);
    return secret;
}

static bool is_hidden(const struct survey *survey, const char *path, const struct stat *status)
{
    const struct identity identity = {status->st_dev, status->st_ino};
    return is_secret(survey->root, path, status) ||
           bsearch(&identity, survey->hidden, survey->hidden_count, sizeof identity,
                   compare_identities) != NULL;
}

/* Whether an absolute path is a file, or one that a tool could create. If it is neither, it is
 * taken for a name of another kind, such as the /repos/x of an API. */
static bool is_file_name(const char *path)
{
    char *const existing = memory_copy_text(path);
    while (existing[0] != '\0' && access(existing, F_OK) != 0) {
        *strrchr(existing, '/') = '\0';
    }
    const bool found = strcmp(existing, path) == 0 || access(existing, W_OK) == 0;
    free(existing);
    return found;
}

/* Follows an absolute path, and gives where it leads in `real`, which the caller frees. */
static enum finding follow(struct survey *survey, const char *path, char **real)
{
    struct path_walk walk = path_walk_begin(path);
    enum finding finding = FINDS_NOTHING;
    bool was_inside = false;
    while (finding == FINDS_NOTHING && path_walk_next(&walk)) {
        const bool holds_root = path_beneath(walk.entry, survey->root) != NULL;
        struct stat status;
        was_inside = was_inside || strcmp(walk.entry, survey->root) == 0;
        if (!take_step(survey)) {
            finding = FINDS_TOO_MUCH;
        } else if (!holds_root && lstat(walk.entry, &status) == 0 &&
                   is_hidden(survey, walk.entry, &status)) {
            finding = FINDS_HIDDEN;
        } else if (walk.is_link && path_beneath("/proc", walk.entry) != NULL) {
            /* Such a link leads elsewhere for the tool than it does for the server. */
            finding = FINDS_OUTSIDE;
        }
    }
    *real = memory_copy_text(walk.folder[0] != '\0' ? walk.folder : "/");
    /* A text with a name that is too long for a file is no path, but a link to a deep one is. */
    const bool is_text = walk.error == ENAMETOOLONG && strlen(walk.entry) < PATH_MAX;
    if (finding == FINDS_NOTHING && !is_text && path_beneath(survey->root, *real) == NULL &&
        (was_inside || is_file_name(*real))) {
        finding = FINDS_OUTSIDE;
    } else if (finding == FINDS_NOTHING && walk.error != 0 && !is_text && was_inside) {
        finding = FINDS_TOO_MUCH;
    }
    path_walk_free(&walk);
    return finding;
}

/* Every sandbox can read these, and a virtual environment links to its interpreter there. */
static bool is_system_file(const char *path)
{
    struct stat status;
    return place_is_system(path) && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static void add_once(struct strings *folders, const char *folder)
{
    if (!path_beneath_any(folders, folder)) {
        strings_add(folders, folder);
    }
}

/* Judges one entry of a folder. A folder goes to `pending`, or to `tops` if a link leads to it. */
static enum finding inspect(struct survey *survey, const char *path, struct strings *pending,
                            struct strings *tops)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        return errno == ENOENT ? FINDS_NOTHING : FINDS_TOO_MUCH;
    }
    if (!S_ISLNK(status.st_mode)) {
        if (S_ISDIR(status.st_mode)) {
            strings_add(pending, path);
        }
        return is_hidden(survey, path, &status) ? FINDS_HIDDEN : FINDS_NOTHING;
    }
    char *real = NULL;
    enum finding finding = follow(survey, path, &real);
    if (finding == FINDS_OUTSIDE && is_system_file(real)) {
        finding = FINDS_NOTHING;
    } else if (finding == FINDS_NOTHING && stat(real, &status) == 0 && S_ISDIR(status.st_mode)) {
        add_once(tops, real);
    }
    free(real);
    return finding;
}

static enum finding search_tree(struct survey *survey, const char *top, struct strings *tops)
{
    struct strings pending = {0};
    enum finding finding = FINDS_NOTHING;
    strings_add(&pending, top);
    for (size_t next = 0; finding == FINDS_NOTHING && next < pending.count; next++) {
        struct strings entries = {0};
        add_fitting(survey, pending.items[next], "*", &entries);
        finding = survey->steps > STEPS_MAX ? FINDS_TOO_MUCH : FINDS_NOTHING;
        for (size_t index = 0; finding == FINDS_NOTHING && index < entries.count; index++) {
            finding = inspect(survey, entries.items[index], &pending, tops);
        }
        strings_free(&entries);
    }
    strings_free(&pending);
    return finding;
}

/* A tool that is given a folder may read all that is in it, and follow the links there. */
static enum finding search_folder(struct survey *survey, const char *folder)
{
    struct strings *const tops = &survey->searched;
    enum finding finding = FINDS_NOTHING;
    size_t next = tops->count;
    add_once(tops, folder);
    for (; finding == FINDS_NOTHING && next < tops->count; next++) {
        finding = search_tree(survey, tops->items[next], tops);
    }
    return finding;
}

/* Expands a leading ~, ~USER or $HOME, as many tools do. Gives NULL if there is none. */
static char *expand_home(const char *path)
{
    const size_t length = strcspn(path, "/");
    char *const first = text_format("%.*s", (int)length, path);
    char *expanded = NULL;
    if (pattern_word_matches(bytes_of_text("~|$HOME|${HOME}"), first)) {
        expanded = text_format("%s%s", folders()->home, path + length);
    } else if (first[0] == '~') {
        char room[ACCOUNT_BYTES];
        struct passwd account;
        struct passwd *found = NULL;
        getpwnam_r(first + 1, &account, room, sizeof room, &found);
        expanded = found != NULL ? text_format("%s%s", found->pw_dir, path + length) : NULL;
    }
    free(first);
    return expanded;
}

struct discovery {
    enum finding finding;
    bool in_folder;
};

/* Judges an absolute path. If it is a folder of the project, that is added to `bases`. */
static struct discovery judge_absolute(struct survey *survey, const char *path,
                                       struct strings *bases)
{
    char *real = NULL;
    struct stat status;
    struct discovery discovery = {follow(survey, path, &real), false};
    if (discovery.finding == FINDS_NOTHING && stat(real, &status) == 0 && S_ISDIR(status.st_mode)) {
        discovery = (struct discovery){search_folder(survey, real), true};
        strings_add_once(bases, real);
    }
    free(real);
    return discovery;
}

/* The first of `bases` is the working folder. A flag such as -C may make any other one so. */
static struct discovery judge(struct survey *survey, const char *path, struct strings *bases)
{
    struct discovery discovery = {FINDS_NOTHING, false};
    if (path[0] == '/') {
        const bool is_stream = pattern_word_matches(
            bytes_of_text("/dev/null|/dev/stdin|/dev/stdout|/dev/stderr|/dev/fd/[012]"), path);
        return is_stream ? discovery : judge_absolute(survey, path, bases);
    }
    char *const expanded = expand_home(path);
    if (expanded != NULL) {
        discovery = judge_absolute(survey, expanded, bases);
    }
    const size_t count = bases->count;
    for (size_t index = 0; discovery.finding == FINDS_NOTHING && index < count; index++) {
        char *const whole = text_format("%s/%s", bases->items[index], path);
        discovery = judge_absolute(survey, whole, bases);
        free(whole);
    }
    free(expanded);
    return discovery;
}

static char *describe(const char *path, struct discovery discovery)
{
    static const char *const phrases[][2] = {
        [FINDS_HIDDEN] = {"is hidden from the sandbox",
                          "holds a file that is hidden from the sandbox"},
        [FINDS_OUTSIDE] = {"is outside the project", "holds a link that leads outside the project"},
        [FINDS_TOO_MUCH] = {"could not be checked", "holds more than could be checked"},
    };
    struct buffer shown = {0};
    text_append_escaped(&shown, (struct bytes){path, text_fit(bytes_of_text(path), 200)},
                        TEXT_ESCAPE_CONTROLS);
    char *const reason = text_format("it names %s, which %s", buffer_text(&shown),
                                     phrases[discovery.finding][discovery.in_folder]);
    buffer_free(&shown);
    return reason;
}

static char *check_texts(struct survey *survey, const struct reach_request *request,
                         const struct strings *texts, bool may_leave)
{
    struct strings paths = {0};
    struct strings bases = {0};
    char *reason = NULL;
    strings_take(&bases, text_format("%s/%s", request->root, request->folder));
    for (size_t index = 0; reason == NULL && index < texts->count; index++) {
        if (!mentions_find(texts->items[index], request->root, &paths) ||
            survey->steps > STEPS_MAX) {
            reason = memory_copy_text("there are too many paths to check for hidden files");
        }
    }
    for (size_t index = 0; reason == NULL && index < paths.count; index++) {
        const struct discovery discovery = judge(survey, paths.items[index], &bases);
        const bool is_fine =
            discovery.finding == FINDS_NOTHING ||
            (may_leave && discovery.finding == FINDS_OUTSIDE && !discovery.in_folder);
        reason = is_fine ? NULL : describe(paths.items[index], discovery);
    }
    strings_free(&bases);
    strings_free(&paths);
    return reason;
}

char *reach_check(const struct reach_request *request)
{
    struct survey survey = {.root = request->root,
                            .hidden = memory_allocate(sizeof *survey.hidden)};
    for (size_t index = 0; index < request->hidden->count; index++) {
        learn_hidden(&survey, request->hidden->items[index]);
    }
    qsort(survey.hidden, survey.hidden_count, sizeof *survey.hidden, compare_identities);
    char *reason = check_texts(&survey, request, request->arguments, false);
    if (reason == NULL) {
        reason = check_texts(&survey, request, request->variables, true);
    }
    strings_free(&survey.searched);
    free(survey.hidden);
    return reason;
}
