#include "helpers/history/scan.h"

#include "helpers/history/content.h"
#include "helpers/history/coverage.h"
#include "helpers/history/git.h"
#include "helpers/history/pending.h"
#include "helpers/history/public_files.h"
#include "helpers/history/retention.h"
#include "helpers/history/store.h"
#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOST_MAX = 5, PROGRESS_ENTRIES = 256, BATCH_BYTES_MAX = 64 * 1024 * 1024, ROW_BYTES = 256 };

/* One entry of a folder. Its path is the scan's. */
struct entry {
    int folder;
    const char *name;
    unsigned depth;
    unsigned looks;
    enum omission inherited;
    /* A rule has changed, and not the files, so they enter or leave the table without a step. */
    bool is_silent;
    bool is_in_new_folder;
    bool is_sandboxes; /* See git_change_is_sandboxes. */
    struct file_record old;
    struct file_record now;
};

static const char *path_of(const struct scan *scan)
{
    return buffer_text(&scan->path);
}

int scan_open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int scan_open_parent(int root, const char *path)
{
    int folder = scan_open_folder(root, ".");
    for (const char *slash = NULL; folder >= 0 && (slash = strchr(path, '/')) != NULL;
         path = slash + 1) {
        char *const name = text_format("%.*s", (int)(slash - path), path);
        const int inner = strcmp(name, "..") != 0 ? scan_open_folder(folder, name) : -1;
        io_close(&folder);
        folder = inner;
        free(name);
    }
    return folder;
}

static void add_change(struct scan *scan, const struct state *before, const struct state *after)
{
    const struct change change = {path_of(scan), *before, *after};
    /* The user's own work in what is left out is of no interest. */
    if (scan->step == NULL ||
        (scan->step->owner == OWNER_USER && (before->mode == 0 || state_is_left_out(before)) &&
         (after->mode == 0 || state_is_left_out(after)))) {
        return;
    }
    steps_add_change(scan->step, &change);
    const bool is_gone = !state_is_left_out(before) || after->mode == 0;
    const enum omission reason = after->omission == OMISSION_NO_ROOM ? OMISSION_NO_ROOM
                                 : is_gone                           ? before->omission
                                                                     : OMISSION_NONE;
    if (reason != OMISSION_NONE && reason != OMISSION_HIDDEN && reason != OMISSION_SPECIAL &&
        scan->lost.count < LOST_MAX) {
        strings_take(&scan->lost,
                     text_format("%.200s (%s)", change.path, omission_phrases[reason]));
    }
}

static void forget(struct scan *scan, const struct state *old, bool is_silent);

static void forget_children(struct scan *scan, bool is_silent)
{
    struct buffer name = {0};
    while (files_next_child(path_of(scan), &name)) {
        const size_t length = files_push_name(&scan->path, name.data);
        const struct file_record child = files_get(path_of(scan));
        forget(scan, &child.state, is_silent);
        buffer_cut(&scan->path, length);
    }
    buffer_free(&name);
}

static void forget(struct scan *scan, const struct state *old, bool is_silent)
{
    if (S_ISDIR(old->mode)) {
        forget_children(scan, is_silent);
    }
    files_remove(path_of(scan));
    if (!is_silent) {
        add_change(scan, old, &(struct state){0});
    }
}

/* Stores the entry's new record, and its change if it has one. */
static void update(struct scan *scan, const struct entry *entry, bool is_silent)
{
    const struct file_record *const old = &entry->old;
    const struct file_record *const now = &entry->now;
    const bool is_same = state_equal(&old->state, &now->state);
    if (is_same && files_look_alike(old, now) && old->changed_ns == now->changed_ns &&
        old->is_recent == now->is_recent && old->state.omission == now->state.omission) {
        return;
    }
    files_put(path_of(scan), now);
    scan->batch_bytes += ROW_BYTES + (is_same ? 0 : now->state.size);
    if (!is_same && !is_silent && !entry->is_sandboxes &&
        !git_index_is_refreshed(path_of(scan), &old->state, &now->state)) {
        scan->doubts_hidden |= git_is_index(path_of(scan));
        add_change(scan, &old->state, &now->state);
    }
}

/* A pack is copied while that is cheap, since a command can spoil a linked one. */
static void keep_regular_file(struct scan *scan, int file, struct file_record *now)
{
    const char *const path = path_of(scan);
    struct state *const state = &now->state;
    const bool fits = state->size <= coverage_max_file_bytes();
    const bool is_pack = git_is_pack(path);
    if (is_pack ? fits && state->size <= store_max_bytes() / 16 : fits || coverage_includes(path)) {
        content_keep_file(file, state);
    } else {
        state->omission = OMISSION_TOO_LARGE;
    }
    if (is_pack && state->omission != OMISSION_NONE) {
        state->omission = OMISSION_NONE;
        content_link_pack(file, scan->step != NULL && scan->step->owner != OWNER_USER, state);
    }
}

/* Returns false if the entry must be looked at again later. */
static bool read_regular_file(struct scan *scan, struct entry *entry)
{
    struct stat status;
    int file = openat(entry->folder, entry->name,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 && (errno == EACCES || errno == EPERM || errno == EIO)) {
        const struct file_record *const old = &entry->old;
        const bool only_mode_differs = old->inode == entry->now.inode &&
                                       old->modified_ns == entry->now.modified_ns &&
                                       old->state.size == entry->now.state.size;
        entry->now.state.omission = OMISSION_UNREADABLE;
        entry->now.state.hash = only_mode_differs ? old->state.hash : (struct hash){{0}};
        return true;
    }
    const bool is_regular = file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    if (is_regular) {
        entry->now = files_record_of(&status);
        keep_regular_file(scan, file, &entry->now);
    }
    io_close(&file);
    return is_regular;
}

static bool read_link(struct entry *entry)
{
    char target[PATH_MAX];
    const ssize_t length = readlinkat(entry->folder, entry->name, target, sizeof target);
    if (length >= 0) {
        content_keep_bytes((struct bytes){target, (size_t)length}, &entry->now.state);
    }
    return length >= 0;
}

/* A folder announces only the writes that are made through its own name for a file. */
static void watch_other_links(struct scan *scan, const struct entry *entry)
{
    int file = pending_has_queue()
                   ? openat(entry->folder, entry->name,
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                   : -1;
    if (file >= 0) {
        pending_watch(file, path_of(scan));
    }
    io_close(&file);
}

static bool is_public(const struct scan *scan, const struct entry *entry)
{
    struct buffer contents = {0};
    const bool is_included =
        io_read_file(entry->folder, entry->name, O_NOFOLLOW, PUBLIC_FILE_BYTES_MAX, &contents) &&
        public_files_include(path_of(scan), buffer_bytes(&contents));
    buffer_free(&contents);
    return is_included;
}

/* A file that was kept under a secret's name stays so until it changes. */
static enum omission judge_file(const struct scan *scan, const struct entry *entry, bool is_alike)
{
    const enum omission omission = coverage_judge(path_of(scan), false, entry->inherited);
    const bool may_be_secret = omission == OMISSION_NONE && S_ISREG(entry->now.state.mode) &&
                               !(is_alike && entry->old.state.omission == OMISSION_NONE) &&
                               coverage_has_secret_name(path_of(scan));
    return may_be_secret && !is_public(scan, entry) ? OMISSION_HIDDEN : omission;
}

static void examine_file(struct scan *scan, struct entry *entry, bool has_other_links)
{
    const struct state *const old = &entry->old.state;
    struct state *const now = &entry->now.state;
    const bool is_alike = files_look_alike(&entry->old, &entry->now);
    const bool is_unchanged = is_alike && entry->old.changed_ns == entry->now.changed_ns;
    now->omission = judge_file(scan, entry, is_alike);
    if (S_ISLNK(now->mode)) {
        scan->wants_all |= public_files_follow_link(path_of(scan));
    }
    if (has_other_links && now->omission == OMISSION_NONE && !git_is_object(path_of(scan))) {
        watch_other_links(scan, entry);
        scan->wants_all |= !is_unchanged;
    }
    if (is_unchanged && !entry->old.is_recent && (entry->looks & LOOK_REREAD) == 0 &&
        old->omission == now->omission) {
        return;
    }
    bool was_read = true;
    if (now->omission == OMISSION_NONE && S_ISREG(now->mode)) {
        was_read = read_regular_file(scan, entry);
    } else if (now->omission == OMISSION_NONE && S_ISLNK(now->mode)) {
        was_read = read_link(entry);
    } else if (now->omission == OMISSION_NONE && !S_ISFIFO(now->mode)) {
        now->omission = OMISSION_SPECIAL;
    }
    if (!was_read) {
        pending_add(path_of(scan), entry->looks);
        return;
    }
    if (now->omission != OMISSION_NONE && hash_equal(&now->hash, &(struct hash){{0}})) {
        now->hash = content_fingerprint(&entry->now);
    }
    if (S_ISDIR(old->mode)) {
        forget_children(scan, entry->is_silent);
    }
    update(scan, entry, entry->is_silent || (is_alike && old->omission != now->omission));
}

static bool examine(struct scan *scan, struct entry *entry, const char *rest);

/* Returns whether the child has a row afterwards. */
static bool examine_child(struct scan *scan, const struct entry *parent, const char *name,
                          const char *rest)
{
    struct entry child = *parent;
    child.name = name;
    child.depth++;
    const size_t length = files_push_name(&scan->path, name);
    const bool has_row = examine(scan, &child, rest);
    buffer_cut(&scan->path, length);
    return has_row;
}

/* No listing is held in memory. Rows outnumber entries exactly when some entry has gone. */
static void examine_children(struct scan *scan, const struct entry *parent)
{
    pending_watch(parent->folder, path_of(scan));
    DIR *const listing = io_open_listing(parent->folder, ".", 0);
    if (listing == NULL) {
        store_fail("cannot list %s/%s: %s; check its mode and its disk", coverage_root(),
                   path_of(scan), strerror(errno));
        return;
    }
    /* The root's own row is the child "." of the root. */
    int64_t rows = parent->depth == 0 && examine_child(scan, parent, ".", "");
    const struct dirent *found = NULL;
    while (store_problem() == NULL && (found = io_next_entry(listing)) != NULL) {
        rows += examine_child(scan, parent, found->d_name, "");
    }
    closedir(listing);
    struct buffer name = {0};
    struct stat status;
    const bool some_have_gone = rows != files_count_children(path_of(scan));
    while (some_have_gone && files_next_child(path_of(scan), &name)) {
        if (fstatat(parent->folder, name.data, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            examine_child(scan, parent, name.data, "");
        }
    }
    buffer_free(&name);
}

/* A marker does not take a folder that is already covered out of the history, since any command can
 * write one. */
static bool is_cache(const struct scan *scan, const struct entry *entry, int folder)
{
    const char *const path = path_of(scan);
    struct buffer first = {0};
    const bool is_marked = folder >= 0 && coverage_folder_is_marked(folder) &&
                           !coverage_includes(path) && !git_is_inner(path);
    const bool stays_covered = is_marked && S_ISDIR(entry->old.state.mode) &&
                               !coverage_includes_some_of(path) && files_next_child(path, &first);
    buffer_free(&first);
    return is_marked && !stays_covered;
}

static void examine_left_out(struct scan *scan, const struct entry *entry, int folder)
{
    const struct state *const old = &entry->old.state;
    const struct state *const now = &entry->now.state;
    if (S_ISDIR(old->mode) && !state_is_left_out(old)) {
        forget_children(scan, true);
    }
    update(scan, entry, entry->is_silent);
    if ((entry->looks & LOOK_TOUCHED) != 0 && state_equal(old, now)) {
        add_change(scan, old, now);
    }
    const bool is_new = old->omission != now->omission || entry->old.inode != entry->now.inode;
    if (folder >= 0 && now->omission != OMISSION_HIDDEN &&
        (is_new || (entry->looks & LOOK_INSIDE) != 0)) {
        pending_watch_left_out(folder, path_of(scan));
    }
}

/* With `rest`, the folder is only on the way to that path. */
static void examine_folder(struct scan *scan, struct entry *entry, const char *rest)
{
    const struct state *const old = &entry->old.state;
    struct state *const now = &entry->now.state;
    int folder = entry->depth < SCAN_DEPTH_MAX ? scan_open_folder(entry->folder, entry->name) : -1;
    if (folder < 0 && entry->depth < SCAN_DEPTH_MAX && errno != EACCES && errno != EPERM) {
        pending_add(path_of(scan), LOOK_INSIDE);
        return;
    }
    struct entry inside = *entry;
    inside.folder = folder;
    inside.is_in_new_folder = !S_ISDIR(old->mode) && !entry->is_sandboxes;
    inside.inherited = coverage_judge(path_of(scan), true, entry->inherited);
    if (inside.inherited == OMISSION_NONE && is_cache(scan, entry, folder)) {
        inside.inherited = OMISSION_REBUILDABLE;
    }
    inside.is_silent |= S_ISDIR(old->mode) && state_is_left_out(old);
    if (inside.inherited == OMISSION_HIDDEN ||
        (inside.inherited != OMISSION_NONE && !coverage_includes_some_of(path_of(scan)))) {
        now->omission = inside.inherited;
        entry->looks |= rest[0] != '\0' ? LOOK_TOUCHED : 0;
        examine_left_out(scan, entry, folder);
    } else if (folder < 0 || faccessat(folder, ".", X_OK, 0) != 0) {
        /* What it held stays on record until it can be read again. */
        now->omission = OMISSION_UNREADABLE;
        update(scan, entry, entry->is_silent);
    } else {
        const bool is_new = !S_ISDIR(old->mode) || old->omission != OMISSION_NONE ||
                            entry->old.inode != entry->now.inode;
        update(scan, entry, entry->is_silent);
        if (is_new || (rest[0] == '\0' && (entry->looks & LOOK_INSIDE) != 0)) {
            inside.looks = LOOK_INSIDE;
            examine_children(scan, &inside);
        } else if (rest[0] != '\0') {
            const size_t length = strcspn(rest, "/");
            char *const name = text_format("%.*s", (int)length, rest);
            examine_child(scan, &inside, name, rest + length + (rest[length] == '/'));
            free(name);
        }
    }
    io_close(&folder);
}

/* A large checkpoint is saved in parts, so that the log stays small and a kill loses little. */
static void count_entry(struct scan *scan)
{
    if (scan->batch_bytes > size_min(BATCH_BYTES_MAX, (size_t)(store_max_bytes() / 8))) {
        scan->batch_bytes = 0;
        store_commit();
        store_begin();
    }
    if (++scan->entries % PROGRESS_ENTRIES == 0 && scan->on_progress != NULL &&
        !scan->on_progress(scan)) {
        store_fail("the checkpoint was given up");
    }
}

static bool examine(struct scan *scan, struct entry *entry, const char *rest)
{
    struct stat status;
    if (pending_name_is_draft(entry->name)) {
        return false;
    }
    count_entry(scan);
    entry->old = files_get(path_of(scan));
    const bool had_row = entry->old.state.mode != 0;
    if (scan->claimed != NULL && strings_contain(scan->claimed, path_of(scan))) {
        pending_add(path_of(scan), entry->looks);
        return had_row;
    }
    if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        const bool is_gone = io_is_absent(errno);
        if (had_row && is_gone) {
            forget(scan, &entry->old.state, entry->is_silent);
        }
        return had_row && !is_gone;
    }
    if (!had_row && !retention_take_room(ROOM_ROW, 2 * (scan->path.length + ROW_BYTES))) {
        scan->overflowed = true;
        return false;
    }
    /* A path that was once passed over would seem to be new, and an undo would then remove it. */
    entry->is_silent |= !had_row && scan->step != NULL && store_meta("overflowed") != 0;
    entry->now = files_record_of(&status);
    entry->is_sandboxes = !entry->is_in_new_folder &&
                          git_change_is_sandboxes(
                              &(struct change){path_of(scan), entry->old.state, entry->now.state});
    if (strcmp(entry->name, ".") == 0) {
        update(scan, entry, !had_row);
    } else if (S_ISDIR(status.st_mode)) {
        examine_folder(scan, entry, rest);
    } else {
        examine_file(scan, entry, S_ISREG(status.st_mode) && status.st_nlink > 1);
    }
    return had_row || files_get(path_of(scan)).state.mode != 0;
}

static void preview_folder(struct scan *scan, int folder, unsigned depth)
{
    DIR *const listing = io_open_listing(folder, ".", 0);
    const struct dirent *found = NULL;
    while (listing != NULL && (found = io_next_entry(listing)) != NULL) {
        const size_t length = files_push_name(&scan->path, found->d_name);
        const char *const path = path_of(scan);
        if (found->d_type == DT_LNK) {
            public_files_follow_link(path);
        }
        int inner = found->d_type == DT_DIR && depth < SCAN_DEPTH_MAX &&
                            coverage_judge(path, true, OMISSION_NONE) == OMISSION_NONE
                        ? scan_open_folder(folder, found->d_name)
                        : -1;
        if (inner >= 0 && !coverage_folder_is_marked(inner)) {
            preview_folder(scan, inner, depth + 1);
        }
        scan->expected_entries++;
        io_close(&inner);
        buffer_cut(&scan->path, length);
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

void scan_preview(struct scan *scan)
{
    buffer_cut(&scan->path, 0);
    preview_folder(scan, scan->root, 0);
}

void scan_all(struct scan *scan)
{
    buffer_cut(&scan->path, 0);
    examine_children(scan, &(struct entry){.folder = scan->root, .looks = LOOK_INSIDE});
}

void scan_path(struct scan *scan, const char *path, unsigned looks)
{
    const size_t length = strcspn(path, "/");
    char *const name = text_format("%.*s", (int)length, path);
    buffer_cut(&scan->path, 0);
    examine_child(scan, &(struct entry){.folder = scan->root, .looks = looks}, name,
                  path + length + (path[length] == '/'));
    free(name);
}

void scan_free(struct scan *scan)
{
    public_files_forget();
    buffer_free(&scan->path);
    strings_free(&scan->lost);
}
