#include "helpers/history/public_files.h"

#include "helpers/history/coverage.h"
#include "host/layers/history/project.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/secret_lines.h"
#include "runtime/files/secret_names.h"
#include "runtime/git/pointer.h"
#include "runtime/sandbox/written.h"

#include <fcntl.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>
#include <stdlib.h>

enum { INDEX_BYTES_MAX = 32 * 1024 * 1024 };

static struct {
    char *top;
    struct buffer index;
} latest;

static char *written_record;

void public_files_configure(const json_t *project)
{
    free(written_record);
    written_record = project_decode(json_object_get(project, "written"));
}

bool public_files_refresh(void)
{
    return written_load(written_record);
}

static bool link_is_commands(const char *path)
{
    struct buffer target = {0};
    uint64_t digest = 0;
    char *const whole = text_format("%s/%s", coverage_root(), path);
    const bool is_commands = written_read(whole, &target, &digest) && written_has(digest);
    buffer_free(&target);
    free(whole);
    return is_commands;
}

bool public_files_follow_link(const char *path)
{
    return (coverage_is_hidden(path) ||
            (coverage_has_secret_name(path) && !link_is_commands(path))) &&
           coverage_follow_link(path);
}

void public_files_forget(void)
{
    free(latest.top);
    latest.top = NULL;
    buffer_free(&latest.index);
}

/* A worktree's or a submodule's .git is a file that names its folder. */
static void read_index(const char *top)
{
    struct buffer pointer = {0};
    char *const git = text_format("%s/.git", top);
    io_read_file(AT_FDCWD, git, 0, GIT_POINTER_BYTES_MAX, &pointer);
    char *const named = git_pointer_parse(top, ".git", buffer_text(&pointer));
    char *const path = text_format("%s/index", named != NULL ? named : git);
    public_files_forget();
    latest.top = memory_copy_text(top);
    io_read_file(AT_FDCWD, path, 0, INDEX_BYTES_MAX, &latest.index);
    free(path);
    free(named);
    free(git);
    buffer_free(&pointer);
}

/* An object's id is too long to occur in an index by chance. */
static bool index_has_blob(const struct nettle_hash *algorithm, struct bytes contents)
{
    uint8_t id[SHA256_DIGEST_SIZE];
    char *const header = text_format("blob %zu", contents.length);
    void *const context = memory_allocate(algorithm->context_size);
    algorithm->init(context);
    algorithm->update(context, strlen(header) + 1, (const uint8_t *)header);
    algorithm->update(context, contents.length, (const uint8_t *)contents.data);
    algorithm->digest(context, algorithm->digest_size, id);
    free(context);
    free(header);
    return bytes_contain(buffer_bytes(&latest.index),
                         (struct bytes){(const char *)id, algorithm->digest_size});
}

static bool is_staged(const char *path, struct bytes contents)
{
    char *const whole = text_format("%s/%s", coverage_root(), path);
    char *const folder = path_parent(whole);
    char *const top = path_nearest_with(folder, ".git");
    if (top != NULL && (latest.top == NULL || strcmp(latest.top, top) != 0)) {
        read_index(top);
    }
    const bool found = top != NULL && (index_has_blob(&nettle_sha1, contents) ||
                                       index_has_blob(&nettle_sha256, contents));
    free(top);
    free(folder);
    free(whole);
    return found;
}

bool public_files_include(const char *path, struct bytes contents)
{
    struct buffer rest = {0};
    const bool has_no_login =
        secret_kind_of_path(path) == SECRET_LINES && !secret_lines_remove(contents, &rest);
    buffer_free(&rest);
    return has_no_login || written_has(written_digest(contents)) || secret_is_public(contents) ||
           is_staged(path, contents);
}
