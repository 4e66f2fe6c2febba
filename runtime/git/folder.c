#include "runtime/git/folder.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* git holds its lock for a moment. One that lasts longer was left by a git that was killed. */
enum { LOCK_WAIT_MS = 500, LOCK_RETRY_MS = 5 };

const char *const git_settings_files[GIT_SETTINGS_FILE_COUNT] = {"config.worktree", "config"};

static bool discard(int folder, const char *name)
{
    const int error = errno;
    unlinkat(folder, name, 0);
    errno = error;
    return false;
}

bool git_file_draft(int folder, struct bytes text, mode_t mode, struct secret *draft)
{
    *draft = secret_make(GIT_DRAFT_PREFIX);
    int file = openat(folder, draft->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool written =
        file >= 0 && io_write_all(file, text.data, text.length) && fchmod(file, mode & 0777) == 0;
    io_close(&file);
    return written || discard(folder, draft->text);
}

static bool publish(int folder, const char *draft, const char *name)
{
    return renameat(folder, draft, folder, name) == 0 || discard(folder, draft);
}

bool git_file_replace(int folder, const char *name, struct bytes text, mode_t mode)
{
    struct secret draft;
    return git_file_draft(folder, text, mode, &draft) && publish(folder, draft.text, name);
}

bool git_file_save(int folder, const char *name, const struct strings *pairs, mode_t mode)
{
    struct buffer text = {0};
    git_config_render(pairs, &text);
    const bool saved = git_file_replace(folder, name, buffer_bytes(&text), mode);
    buffer_free(&text);
    return saved;
}

bool git_file_holds(int folder, const char *name, const char *text)
{
    struct buffer found = {0};
    const bool holds = io_read_file(folder, name, O_NOFOLLOW, strlen(text), &found) &&
                       bytes_equal(buffer_bytes(&found), bytes_of_text(text));
    buffer_free(&found);
    return holds;
}

bool git_link_holds(int folder, const char *name, const char *target)
{
    char found[PATH_MAX] = "";
    return readlinkat(folder, name, found, sizeof found - 1) > 0 && strcmp(found, target) == 0;
}

bool git_file_lock(int folder, const char *name)
{
    char lock[NAME_MAX];
    snprintf(lock, sizeof lock, "%s.lock", name);
    int file = openat(folder, lock, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool locked = file >= 0;
    io_close(&file);
    return locked;
}

void git_file_unlock(int folder, const char *name)
{
    char lock[NAME_MAX];
    snprintf(lock, sizeof lock, "%s.lock", name);
    discard(folder, lock);
}

static bool wait_for_lock(int folder, const char *name)
{
    for (int waited_ms = 0; !git_file_lock(folder, name); waited_ms += LOCK_RETRY_MS) {
        if (errno != EEXIST || waited_ms >= LOCK_WAIT_MS) {
            return false;
        }
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    return true;
}

bool git_folder_is_linked(int folder, const char *name)
{
    char target[NAME_MAX];
    snprintf(target, sizeof target, GIT_SETTINGS_FOLDER "/%s", name);
    return git_link_holds(folder, name, target);
}

int git_folder_open_settings(int folder)
{
    return openat(folder, GIT_SETTINGS_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool replace_with_link(int folder, const char *name, const char *prefix, const char *target)
{
    const struct secret draft = secret_make(GIT_DRAFT_PREFIX);
    char *const whole = text_format("%s%s", prefix, target);
    const bool replaced =
        symlinkat(whole, folder, draft.text) == 0 && publish(folder, draft.text, name);
    free(whole);
    return replaced;
}

bool git_folder_put_link(int folder, const char *name)
{
    return replace_with_link(folder, name, GIT_SETTINGS_FOLDER "/", name);
}

/* A copy has no other hard link, through which a command could write to it. */
static bool copy_file(int from, int to, const char *name, mode_t usual_mode)
{
    struct buffer text = {0};
    struct stat status = {.st_mode = usual_mode};
    const bool found = fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    bool copied = (found ? io_read_file(from, name, O_NOFOLLOW, GIT_CONFIG_BYTES_MAX, &text)
                         : errno == ENOENT) &&
                  git_file_replace(to, name, buffer_bytes(&text), status.st_mode);
    /* The original is about to go, and a crash must not leave an empty file in its place. */
    if (copied && text.length > 0) {
        int file = openat(to, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        copied = file >= 0 && fsync(file) == 0;
        io_close(&file);
    }
    buffer_free(&text);
    return copied;
}

static bool move_in(int folder, int settings, const char *name, mode_t usual_mode)
{
    char target[PATH_MAX] = "";
    if (git_folder_is_linked(folder, name)) {
        struct stat status;
        const bool found = fstatat(settings, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        return (found && status.st_nlink == 1) || copy_file(settings, settings, name, usual_mode);
    }
    const bool is_link = readlinkat(folder, name, target, sizeof target - 1) > 0;
    return (is_link ? replace_with_link(settings, name, target[0] == '/' ? "" : "../", target)
                    : copy_file(folder, settings, name, usual_mode)) &&
           git_folder_put_link(folder, name);
}

bool git_folder_link(int folder, const char *name)
{
    struct stat status;
    if (fstat(folder, &status) != 0) {
        return false;
    }
    const bool is_new = mkdirat(folder, GIT_SETTINGS_FOLDER, 0700) == 0;
    int settings = is_new || errno == EEXIST ? git_folder_open_settings(folder) : -1;
    if (is_new) {
        /* A repository that a group shares needs the same rights here. */
        fchmod(settings, status.st_mode & 07777);
    }
    const bool locked = !git_folder_is_linked(folder, name) && wait_for_lock(folder, name);
    const bool linked = settings >= 0 && move_in(folder, settings, name, status.st_mode & 0666);
    if (locked) {
        git_file_unlock(folder, name);
    }
    io_close(&settings);
    return linked;
}

static bool move_back(int folder, int settings, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(settings, name, target, sizeof target - 1) > 0) {
        const size_t skipped = text_starts_with(target, "../") ? strlen("../") : 0;
        return replace_with_link(folder, name, "", target + skipped) &&
               unlinkat(settings, name, 0) == 0;
    }
    if (git_file_holds(settings, name, "")) {
        return unlinkat(folder, name, 0) == 0 && unlinkat(settings, name, 0) == 0;
    }
    return renameat(settings, name, folder, name) == 0;
}

bool git_folder_restore(int folder)
{
    int settings = git_folder_open_settings(folder);
    bool restored = !git_file_holds(folder, "commondir", GIT_OWN_COMMONDIR) ||
                    unlinkat(folder, "commondir", 0) == 0;
    for (size_t index = 0; restored && settings >= 0 && index < GIT_SETTINGS_FILE_COUNT; index++) {
        const char *const name = git_settings_files[index];
        if (git_folder_is_linked(folder, name)) {
            const bool locked = wait_for_lock(settings, name);
            restored = move_back(folder, settings, name);
            if (locked) {
                git_file_unlock(settings, name);
            }
        } else {
            /* A program has replaced the link, so this is an outdated copy. */
            unlinkat(settings, name, 0);
        }
    }
    if (restored && settings >= 0) {
        unlinkat(folder, GIT_SETTINGS_FOLDER, AT_REMOVEDIR);
    }
    io_close(&settings);
    return restored;
}
