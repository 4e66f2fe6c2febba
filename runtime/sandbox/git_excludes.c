#include "runtime/sandbox/git_excludes.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/committed.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/resolve.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { EXCLUDE_BYTES_MAX = 4 * 1024 * 1024 };

/* It goes through the tree, so that nothing is made where commands could not make it. */
static void make_if_missing(const struct mount_tree *tree, const char *common, const char *name)
{
    int folder = open_exactly(tree->top, common + 1, O_DIRECTORY);
    struct stat status;
    if (folder >= 0 && fstatat(folder, "HEAD", &status, AT_SYMLINK_NOFOLLOW) == 0) {
        mkdirat(folder, "info", ACCESSPERMS);
        int info = open_exactly(folder, "info", O_DIRECTORY);
        mknodat(info, name, S_IFREG | DEFFILEMODE, 0);
        io_close(&info);
    }
    io_close(&folder);
}

/* No link is followed, since a command could point one at a file that it may not read. */
static bool read_original(const char *common, const char *name, struct buffer *text)
{
    char *const path = text_format("%s/info", common);
    int folder = open_exactly(AT_FDCWD, path, O_DIRECTORY);
    const bool is_read =
        folder >= 0 && io_read_file(folder, name, O_NOFOLLOW, EXCLUDE_BYTES_MAX, text);
    io_close(&folder);
    free(path);
    return is_read;
}

static struct exclude_file *obtain(struct git_excludes *excludes, const struct mount_tree *tree,
                                   const char *common, const char *name)
{
    struct exclude_file file = {.path = text_format("%s/info/%s", common, name)};
    for (size_t index = 0; index < excludes->count; index++) {
        if (strcmp(excludes->files[index].path, file.path) == 0) {
            free(file.path);
            return &excludes->files[index];
        }
    }
    const bool is_shown = layout_shows(&tree->layout, file.path);
    if (is_shown) {
        make_if_missing(tree, common, name);
    }
    if (!is_shown || !read_original(common, name, &file.text)) {
        buffer_free(&file.text);
        free(file.path);
        return NULL;
    }
    buffer_append_text(&file.text,
                       "\n# The sandbox hides these. This copy of the file is private to it.\n");
    excludes->files = memory_resize(excludes->files, (excludes->count + 1) * sizeof file);
    excludes->files[excludes->count] = file;
    return &excludes->files[excludes->count++];
}

/* The line is a pattern for `path`, and then `rest`. */
static void add_line(struct git_excludes *excludes, const struct mount_tree *tree, const char *path,
                     const char *name, const char *rest)
{
    const struct repository *const repository = repository_holding(path);
    struct exclude_file *const file =
        repository != NULL ? obtain(excludes, tree, repository->common, name) : NULL;
    if (file == NULL) {
        return;
    }
    buffer_append_text(&file->text, "/");
    for (const char *letter = path_beneath(repository->top, path); *letter != '\0'; letter++) {
        /* Blanks end a pattern that attributes follow, even after a backslash. */
        const bool is_unspellable = strchr(rest[0] != '\0' ? "\n\r\t " : "\n\r", *letter) != NULL;
        buffer_append_text(&file->text,
                           !is_unspellable && strchr("*?[\\ ", *letter) != NULL ? "\\" : "");
        buffer_append(&file->text, is_unspellable ? "?" : letter, 1);
    }
    buffer_printf(&file->text, "%s\n", rest);
}

void git_excludes_add(struct git_excludes *excludes, const struct mount_tree *tree,
                      const char *path)
{
    add_line(excludes, tree, path, "exclude", "");
}

void git_excludes_add_filter(struct git_excludes *excludes, const struct mount_tree *tree,
                             const char *path)
{
    add_line(excludes, tree, path, "attributes", " -text filter=" SANDBOX_GIT_FILTER);
}

void git_excludes_free(struct git_excludes *excludes)
{
    for (size_t index = 0; index < excludes->count; index++) {
        buffer_free(&excludes->files[index].text);
        free(excludes->files[index].path);
    }
    free(excludes->files);
    *excludes = (struct git_excludes){0};
}
