#include "runtime/sandbox/covers.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_excludes.h"
#include "runtime/sandbox/git_guard.h"
#include "runtime/sandbox/pause.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/scratch.h"
#include "runtime/sandbox/secrets.h"
#include "runtime/sandbox/written.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A cover goes on top of the one before it, so that the file is never bare in between. */
enum { LAYERS_MAX = 64 };

/* Of two for one path, the earlier kind wins. */
enum cover_kind { COVER_LINK, COVER_COPY, COVER_EXCLUDES, COVER_PIN };

struct cover {
    enum cover_kind kind;
    char *path;            /* In the tree. */
    char *source;          /* What is mounted there; NULL for a link. */
    struct bytes contents; /* Of a copy, until it has been saved as `source`. */
    mode_t mode;
    uint64_t digest;
    bool is_placed;
};

/* Sorted by path, which puts a folder before what it holds. */
struct covers {
    struct cover *items;
    size_t count;
    size_t capacity;
    uint64_t version;
    bool is_worn;
    bool is_whole;
};

static uint64_t doubts = 1;

static uint64_t latest_version(void)
{
    return secrets_version() + doubts;
}

void covers_doubt_all(void)
{
    doubts++;
}

bool covers_are_outdated(const struct mount_tree *tree)
{
    return tree->covers == NULL || tree->covers->version != latest_version();
}

bool covers_are_whole(const struct mount_tree *tree)
{
    return tree->covers->is_whole;
}

bool covers_are_worn(const struct mount_tree *tree)
{
    return tree->covers != NULL && tree->covers->is_worn;
}

static bool hides(const struct cover *cover)
{
    return cover->kind == COVER_LINK || cover->kind == COVER_COPY;
}

struct strings covers_list_hidden(const struct mount_tree *tree)
{
    struct strings paths = {0};
    for (size_t index = 0; tree->covers != NULL && index < tree->covers->count; index++) {
        if (hides(&tree->covers->items[index])) {
            strings_add(&paths, tree->covers->items[index].path);
        }
    }
    return paths;
}

static bool is_copy(const struct cover *cover)
{
    return cover->kind == COVER_COPY || cover->kind == COVER_EXCLUDES;
}

static void free_cover(struct cover *cover)
{
    if (is_copy(cover) && cover->source != NULL) {
        unlink(cover->source);
    }
    free(cover->source);
    free(cover->path);
}

void covers_free(struct covers *covers)
{
    for (size_t index = 0; covers != NULL && index < covers->count; index++) {
        free_cover(&covers->items[index]);
    }
    free(covers != NULL ? covers->items : NULL);
    free(covers);
}

static void add(struct covers *covers, struct cover cover)
{
    if (covers->count == covers->capacity) {
        covers->capacity = 2 * covers->capacity + 8;
        covers->items = memory_resize(covers->items, covers->capacity * sizeof *covers->items);
    }
    covers->items[covers->count++] = cover;
}

static int compare_paths(const void *first, const void *second)
{
    return strcmp(((const struct cover *)first)->path, ((const struct cover *)second)->path);
}

static int compare_covers(const void *first, const void *second)
{
    const int order = compare_paths(first, second);
    return order != 0 ? order
                      : (int)((const struct cover *)first)->kind -
                            (int)((const struct cover *)second)->kind;
}

static void sort_and_drop_repeats(struct covers *covers)
{
    size_t kept = 0;
    if (covers->count > 0) {
        qsort(covers->items, covers->count, sizeof *covers->items, compare_covers);
    }
    for (size_t index = 0; index < covers->count; index++) {
        if (kept > 0 && compare_paths(&covers->items[kept - 1], &covers->items[index]) == 0) {
            free_cover(&covers->items[index]);
        } else {
            covers->items[kept++] = covers->items[index];
        }
    }
    covers->count = kept;
}

/* Opens what is at `path` in the tree, or returns -1. */
static int look(const struct mount_tree *tree, const char *path, struct statx *status)
{
    int file = open_exactly(tree->top, path + 1, O_NOFOLLOW);
    if (file >= 0 &&
        statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, status) != 0) {
        io_close(&file);
    }
    return file;
}

static bool is_mount_point(const struct mount_tree *tree, const char *path)
{
    struct statx status;
    int file = look(tree, path, &status);
    const bool is_mounted = file >= 0 && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    io_close(&file);
    return is_mounted;
}

/* Keeps commands from moving the entry at `path`, and each folder between it and the root. */
static void add_pins(struct covers *covers, const struct mount_tree *tree, const char *root,
                     const char *path)
{
    char *const part = memory_copy_text(path);
    const size_t count = covers->count;
    for (; path_beneath(root, part) != NULL; *strrchr(part, '/') = '\0') {
        const bool is_root = strcmp(part, root) == 0;
        if (is_root ? covers->count > count : !is_mount_point(tree, part)) {
            add(covers,
                (struct cover){.kind = COVER_PIN,
                               .path = text_format(SANDBOX_PINS "/root%s", part + strlen(root)),
                               .source = memory_copy_text(part)});
        }
    }
    free(part);
}

static void add_secrets(struct covers *covers, const struct mount_tree *tree,
                        enum covers_audience audience)
{
    for (const struct secret *secret = secrets_first(); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        const bool is_hidden = secret->verdict == SECRET_HIDDEN ||
                               (secret->verdict == SECRET_UNDECIDED && audience != COVERS_FOR_GIT);
        if (is_hidden && layout_shows(&tree->layout, secret->path)) {
            add(covers, (struct cover){.kind = secret->has_copy ? COVER_COPY : COVER_LINK,
                                       .path = memory_copy_text(secret->path),
                                       .contents = buffer_bytes(&secret->copy),
                                       .mode = secret->mode});
        }
    }
}

/* Adds the pins for the files that are listed so far, and for the links that lead to them. */
static void add_all_pins(struct covers *covers, const struct mount_tree *tree, const char *root)
{
    char *last_folder = NULL;
    for (size_t index = 0, count = covers->count; index < count; index++) {
        char *const folder = path_parent(covers->items[index].path);
        if (last_folder == NULL || strcmp(folder, last_folder) != 0) {
            add_pins(covers, tree, root, folder);
        }
        free(last_folder);
        last_folder = folder;
    }
    free(last_folder);
    for (const struct secret *secret = secrets_first(); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        const bool leads_to_hidden = secret->target != NULL && secrets_hide(secret->target->path) &&
                                     layout_shows(&tree->layout, secret->target->path);
        for (size_t index = 0; leads_to_hidden && index < secret->links.count; index++) {
            add_pins(covers, tree, root, secret->links.items[index]);
        }
    }
}

/* `excludes` must last until the covers have been saved. */
static struct covers *list_wanted(const struct mount_tree *tree, const char *root,
                                  enum covers_audience audience, struct git_excludes *excludes)
{
    struct covers *const covers = memory_zeroed(sizeof *covers);
    for (size_t index = 0; index < tree->layout.count; index++) {
        const struct mount *const mount = &tree->layout.mounts[index];
        if (mount_covers_file(mount)) {
            add(covers, (struct cover){.path = memory_copy_text(mount->path), .is_placed = true});
        }
    }
    add_secrets(covers, tree, audience);
    sort_and_drop_repeats(covers);
    for (size_t index = 0; audience == COVERS_FOR_COMMANDS && index < covers->count; index++) {
        git_excludes_add(excludes, tree, covers->items[index].path);
    }
    for (const struct secret *secret = secrets_first();
         audience == COVERS_FOR_COMMANDS && secret != NULL; secret = LIST_NEXT(secret, link)) {
        if (secret->verdict != SECRET_VISIBLE && secret->verdict != SECRET_COMMITTED &&
            secret->kind == SECRET_LINES && secret->is_in_head) {
            git_excludes_add_filter(excludes, tree, secret->path);
        }
    }
    /* A file that git's settings include is shown without its logins, and may be in a work tree. */
    const struct strings *const cleaned = &git_guard_needs()->clean_files;
    for (size_t index = 0; audience == COVERS_FOR_COMMANDS && index < cleaned->count; index += 2) {
        if (path_beneath(root, cleaned->items[index]) != NULL &&
            strstr(cleaned->items[index], ".git/") == NULL) {
            git_excludes_add(excludes, tree, cleaned->items[index]);
            git_excludes_add_filter(excludes, tree, cleaned->items[index]);
        }
    }
    add_all_pins(covers, tree, root);
    for (size_t index = 0; index < excludes->count; index++) {
        add(covers, (struct cover){.kind = COVER_EXCLUDES,
                                   .path = memory_copy_text(excludes->files[index].path),
                                   .contents = buffer_bytes(&excludes->files[index].text),
                                   .mode = S_IRUSR});
    }
    sort_and_drop_repeats(covers);
    return covers;
}

static void take_off(struct mount_tree *tree, const struct cover *cover)
{
    if (cover->is_placed && !is_mount_point(tree, cover->path)) {
        tree->covers->is_worn = true;
    }
    for (int layer = 0; cover->is_placed && layer < LAYERS_MAX && is_mount_point(tree, cover->path);
         layer++) {
        if (!mount_tree_detach(tree, cover->path)) {
            tree->covers->is_worn = true;
            break;
        }
    }
}

/* A copy is rewritten where it is, so that many saves do not pile up mounts. */
static void save_copy(struct cover *cover, struct cover *earlier)
{
    cover->digest = written_digest(cover->contents) + cover->mode;
    if (earlier != NULL && earlier->kind == cover->kind) {
        cover->source = earlier->source;
        earlier->source = NULL;
    }
    if ((earlier == NULL || cover->source == NULL || earlier->digest != cover->digest) &&
        !scratch_save(&cover->source, cover->contents, cover->mode & ACCESSPERMS) &&
        cover->kind == COVER_COPY) {
        /* A command can fill the tmpfs, which it shares as /tmp. */
        free(cover->source);
        cover->source = NULL;
        cover->kind = COVER_LINK;
    }
    cover->contents = (struct bytes){0};
}

void covers_update(struct mount_tree *tree, const char *root, enum covers_audience audience)
{
    struct git_excludes excludes = {0};
    struct covers *const old = tree->covers != NULL ? tree->covers : memory_zeroed(sizeof *old);
    struct covers *const covers = tree->covers = list_wanted(tree, root, audience, &excludes);
    covers->version = audience == COVERS_FOR_GIT ? 0 : latest_version();
    covers->is_worn = old->is_worn;
    for (size_t index = 0; index < covers->count; index++) {
        struct cover *const cover = &covers->items[index];
        struct cover *const earlier =
            old->count > 0 ? bsearch(cover, old->items, old->count, sizeof *cover, compare_paths)
                           : NULL;
        if (is_copy(cover)) {
            save_copy(cover, earlier);
        }
        if (earlier != NULL) {
            cover->is_placed = earlier->is_placed;
            earlier->is_placed = false;
        }
    }
    for (size_t index = old->count; index-- > 0;) {
        take_off(tree, &old->items[index]);
    }
    git_excludes_free(&excludes);
    /* Nothing can be mounted on a copy that has lost its name. */
    covers_mend(tree);
    covers_free(old);
}

static bool is_same_file(const struct statx *status, const char *path)
{
    struct statx other;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO, &other) == 0 &&
           other.stx_ino == status->stx_ino && other.stx_dev_major == status->stx_dev_major &&
           other.stx_dev_minor == status->stx_dev_minor;
}

static bool is_gone(int error)
{
    return io_is_absent(error) || error == ELOOP;
}

static bool place(struct mount_tree *tree, struct cover *cover, const char *link)
{
    struct statx status;
    int target = look(tree, cover->path, &status);
    if (target < 0) {
        tree->covers->is_worn |= cover->is_placed;
        cover->is_placed = false;
        return false;
    }
    const bool is_mounted = (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    const bool is_folder = S_ISDIR(status.stx_mode);
    const char *const source = cover->kind == COVER_PIN ? cover->source
                               : is_folder              ? scratch_cover(true)
                               : cover->source != NULL  ? cover->source
                                                        : link;
    tree->covers->is_worn |= cover->is_placed && !is_mounted;
    if (hides(cover) && !is_mounted) {
        pause_begin(tree);
    }
    cover->is_placed =
        (is_mounted && (cover->kind == COVER_PIN || is_same_file(&status, source))) ||
        mount_tree_attach(tree, source, target);
    io_close(&target);
    return cover->is_placed;
}

void covers_mend(struct mount_tree *tree)
{
    const char *const link = scratch_cover(false);
    const char *hidden_folder = NULL;
    tree->covers->is_whole = true;
    for (size_t index = 0; index < tree->covers->count; index++) {
        struct cover *const cover = &tree->covers->items[index];
        if (hidden_folder != NULL && path_beneath(hidden_folder, cover->path) != NULL) {
            continue;
        }
        hidden_folder =
            cover->kind == COVER_LINK && S_ISDIR(cover->mode) ? cover->path : hidden_folder;
        /* Without its excludes, git fails rather than store a cover; see hiding.c. */
        if (cover->kind == COVER_EXCLUDES) {
            (void)(cover->source != NULL && place(tree, cover, link));
        } else if (!place(tree, cover, link)) {
            tree->covers->is_whole = false;
            if (!is_gone(errno)) {
                sandbox_fail_to("hide", cover->kind == COVER_PIN ? cover->source : cover->path);
            }
        }
    }
    pause_end();
}
