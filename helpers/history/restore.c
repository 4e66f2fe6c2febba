#include "helpers/history/restore.h"

#include "helpers/history/content.h"
#include "helpers/history/pending.h"
#include "helpers/history/plan.h"
#include "helpers/history/scan.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/inode.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Undos take turns, so one name serves, and the next undo removes what a killed one left. */
static const char draft_name[] = ".sonbal-draft-undo";

/* The folder that holds the path in hand. Paths come in order, so it serves many. */
struct cursor {
    int root;
    char *path;
    int folder;
    struct stat status;
    bool was_read_only;
};

static void cursor_close(struct cursor *cursor)
{
    if (cursor->was_read_only) {
        fchmod(cursor->folder, cursor->status.st_mode & ALLPERMS);
    }
    io_close(&cursor->folder);
    free(cursor->path);
    *cursor = (struct cursor){.root = cursor->root, .folder = -1};
}

static bool cursor_move(struct cursor *cursor, const char *path)
{
    char *const folder = text_format("%.*s", (int)files_folder_length(path), path);
    if (cursor->folder >= 0 && strcmp(cursor->path, folder) == 0) {
        free(folder);
        return true;
    }
    cursor_close(cursor);
    cursor->path = folder;
    cursor->folder = scan_open_parent(cursor->root, path);
    if (cursor->folder < 0 || fstat(cursor->folder, &cursor->status) != 0) {
        return false;
    }
    cursor->was_read_only =
        (cursor->status.st_mode & S_IWUSR) == 0 &&
        fchmod(cursor->folder, (cursor->status.st_mode & ALLPERMS) | S_IWUSR) == 0;
    return true;
}

static bool set_mode(const struct cursor *cursor, const char *name, uint32_t mode)
{
    return fchmodat(cursor->folder, name, (mode_t)(mode & ALLPERMS), AT_SYMLINK_NOFOLLOW) == 0;
}

/* A running job or the user can have written since the checkpoint. Fails with ESTALE then. */
static bool is_as_recorded(const struct cursor *cursor, const char *path, bool expects_nothing)
{
    struct stat status;
    if (fstatat(cursor->folder, path_last_name(path), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno == ENOENT;
    }
    const struct file_record recorded = files_get(path);
    const struct file_record now = files_record_of(&status);
    errno = ESTALE;
    return !expects_nothing && files_look_alike(&recorded, &now);
}

static int open_file(const struct cursor *cursor, const char *name)
{
    return openat(cursor->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool set_aside(const struct cursor *cursor, const struct change *row)
{
    const char *const name = path_last_name(row->path);
    int file = open_file(cursor, name);
    if (file < 0 && errno == EACCES && set_mode(cursor, name, row->before.mode | S_IRUSR)) {
        file = open_file(cursor, name);
        set_mode(cursor, name, row->before.mode);
    }
    const bool is_kept = file >= 0 && is_as_recorded(cursor, row->path, false) &&
                         content_set_aside(file, &row->before.hash);
    io_close(&file);
    return is_kept;
}

void restore_set_aside(int root, json_t *kept)
{
    struct cursor cursor = {.root = root, .folder = -1};
    for (sqlite3_stmt *const rows = plan_from_top(); store_next(rows);) {
        const struct change row = store_change(rows);
        if (!plan_needs_set_aside(&row)) {
            continue;
        }
        if (cursor_move(&cursor, row.path) && set_aside(&cursor, &row)) {
            json_array_append_new(kept, value_of_text(row.path));
        } else {
            store_fail("cannot keep a copy of %s, so nothing was changed: %s; move it out of the "
                       "project and try again",
                       row.path, strerror(errno));
        }
    }
    cursor_close(&cursor);
}

static bool is_removed_first(const struct change *row)
{
    return row->before.mode != 0 &&
           (row->after.mode == 0 || S_ISDIR(row->before.mode) != S_ISDIR(row->after.mode));
}

/* What root restores belongs to the owner of the file that it replaces, or of its folder. */
static void give_to_owner(const struct cursor *cursor, const char *name, const char *replaced)
{
    struct stat model = cursor->status;
    if (geteuid() == 0) {
        if (replaced != NULL &&
            fstatat(cursor->folder, replaced, &model, AT_SYMLINK_NOFOLLOW) != 0) {
            model = cursor->status;
        }
        (void)!fchownat(cursor->folder, name, model.st_uid, model.st_gid, AT_SYMLINK_NOFOLLOW);
    }
}

static bool draft_file(const struct cursor *cursor, const char *name, const struct state *wanted)
{
    int draft = content_restore(&wanted->hash, cursor->folder, draft_name);
    int old = draft >= 0 ? open_file(cursor, name) : -1;
    if (old >= 0) {
        inode_copy_attributes(old, draft);
    }
    if (draft >= 0) {
        give_to_owner(cursor, draft_name, name);
    }
    const bool drafted = draft >= 0 && fchmod(draft, wanted->mode & ALLPERMS) == 0;
    io_close(&old);
    io_close(&draft);
    return drafted;
}

static bool draft_other(const struct cursor *cursor, const struct state *wanted)
{
    struct buffer target = {0};
    const bool drafted = S_ISLNK(wanted->mode)
                             ? content_load(&wanted->hash, &target) &&
                                   symlinkat(buffer_text(&target), cursor->folder, draft_name) == 0
                             : mkfifoat(cursor->folder, draft_name, 0) == 0 &&
                                   set_mode(cursor, draft_name, wanted->mode);
    if (drafted) {
        give_to_owner(cursor, draft_name, NULL);
    }
    buffer_free(&target);
    return drafted;
}

static bool put_file(const struct cursor *cursor, const struct change *row)
{
    const char *const name = path_last_name(row->path);
    if ((row->before.mode & S_IFMT) == (row->after.mode & S_IFMT) &&
        hash_equal(&row->before.hash, &row->after.hash)) {
        return is_as_recorded(cursor, row->path, false) && set_mode(cursor, name, row->after.mode);
    }
    unlinkat(cursor->folder, draft_name, 0);
    const bool is_put =
        (S_ISREG(row->after.mode) ? draft_file(cursor, name, &row->after)
                                  : draft_other(cursor, &row->after)) &&
        is_as_recorded(cursor, row->path, row->before.mode == 0 || is_removed_first(row)) &&
        renameat(cursor->folder, draft_name, cursor->folder, name) == 0;
    if (!is_put) {
        const int error = errno;
        unlinkat(cursor->folder, draft_name, 0);
        errno = error;
    }
    return is_put;
}

/* The passes of a restore, in order. A folder is open to its owner from the first to the last. */
enum pass { OPEN_FOLDERS, REMOVE, CREATE, CLOSE_FOLDERS };

static bool has_part_in(enum pass pass, const struct change *row)
{
    switch (pass) {
    case OPEN_FOLDERS:
        return S_ISDIR(row->before.mode) && (row->before.mode & S_IRWXU) != S_IRWXU;
    case REMOVE:
        return is_removed_first(row);
    case CREATE:
        return row->after.mode != 0 && !(S_ISDIR(row->before.mode) && S_ISDIR(row->after.mode));
    default:
        return S_ISDIR(row->after.mode);
    }
}

/* The history passes over the draft that a killed write leaves, so it has no row of its own, and
 * would keep its folder from being removed. */
static void remove_drafts(const struct cursor *cursor, const char *folder)
{
    DIR *const listing = io_open_listing(cursor->folder, folder, O_NOFOLLOW);
    const struct dirent *entry = NULL;
    while (listing != NULL && (entry = io_next_entry(listing)) != NULL) {
        if (pending_name_is_draft(entry->d_name)) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

static bool carry_out(enum pass pass, struct cursor *cursor, const struct change *row)
{
    const char *const name = path_last_name(row->path);
    if (pass == OPEN_FOLDERS || pass == CLOSE_FOLDERS) {
        /* The root is the cursor's own folder, whose new mode must stay. */
        cursor->was_read_only &= strcmp(name, ".") != 0;
        return set_mode(cursor, name,
                        pass == OPEN_FOLDERS ? row->before.mode | S_IRWXU : row->after.mode);
    }
    if (pass == REMOVE) {
        const bool is_folder = S_ISDIR(row->before.mode);
        if (is_folder) {
            remove_drafts(cursor, name);
        }
        return (is_folder || is_as_recorded(cursor, row->path, false)) &&
               (unlinkat(cursor->folder, name, is_folder ? AT_REMOVEDIR : 0) == 0 ||
                errno == ENOENT);
    }
    if (!S_ISDIR(row->after.mode)) {
        return put_file(cursor, row);
    }
    /* Its mode is right from the start, so that a kill leaves nothing that looks like a conflict.
     */
    const mode_t mask = umask(0);
    const bool made = mkdirat(cursor->folder, name, (row->after.mode & ALLPERMS) | S_IRWXU) == 0;
    umask(mask);
    if (made) {
        give_to_owner(cursor, name, NULL);
    }
    return made;
}

void restore_apply(int root, json_t *failed)
{
    struct cursor cursor = {.root = root, .folder = -1};
    for (enum pass pass = OPEN_FOLDERS; pass <= CLOSE_FOLDERS; pass++) {
        sqlite3_stmt *const rows =
            pass == OPEN_FOLDERS || pass == CREATE ? plan_from_top() : plan_from_bottom();
        while (store_next(rows)) {
            const struct change row = store_change(rows);
            if (has_part_in(pass, &row) &&
                !(cursor_move(&cursor, row.path) && carry_out(pass, &cursor, &row))) {
                const char *const why = errno == ESTALE    ? "it changed during the undo"
                                        : errno == EBADMSG ? "its copy in the history is damaged"
                                                           : strerror(errno);
                json_array_append_new(
                    failed, json_pack("{s:o,s:s}", "path", value_of_text(row.path), "why", why));
            }
        }
        cursor_close(&cursor);
    }
}
