#include "runtime/sandbox/git.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/homes.h"
#include "runtime/sandbox/places.h"
#include "runtime/system/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { IDENTITY_BYTES_MAX = 4096, ASK_MS = 3000 };

static const char *const worktree_files[] = {"commondir", "gitdir", "config.worktree", NULL};

static void add_each(struct strings *list, const char *folder, const char *const *names)
{
    for (; *names != NULL; names++) {
        strings_take(list, text_format("%s/%s", folder, *names));
    }
}

static bool has(const char *folder, const char *name, mode_t type)
{
    char *const path = text_format("%s/%s", folder, name);
    struct stat status;
    const bool found = stat(path, &status) == 0;
    if (!found) {
        sandbox_fail_if_unsure(path);
    }
    free(path);
    return found && (status.st_mode & S_IFMT) == type;
}

/* Returns the real path that the file FOLDER/NAME gives after `prefix`, or NULL. */
static char *read_pointer(const char *folder, const char *name, const char *prefix)
{
    char *const path = text_format("%s/%s", folder, name);
    errno = 0;
    int file = has(folder, name, S_IFREG) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct buffer text = {0};
    char *real = NULL;
    if (file >= 0 && io_read_all(file, PATH_MAX, &text) &&
        text_starts_with(buffer_text(&text), prefix)) {
        const char *const target = buffer_text(&text) + strlen(prefix);
        char *const whole = text_format("%s/%.*s", target[0] == '/' ? "" : folder,
                                        (int)strcspn(target, "\r\n"), target);
        real = realpath(whole, NULL);
        free(whole);
    }
    if (real == NULL) {
        sandbox_fail_if_unsure(path);
    }
    buffer_free(&text);
    io_close(&file);
    free(path);
    return real;
}

/* The user's git, in a worktree elsewhere, finds its settings through these files. */
static void protect_worktrees(const char *root, const char *repository, struct git_needs *needs)
{
    char *const list = text_format("%s/worktrees", repository);
    DIR *const folder = opendir(list);
    const struct dirent *entry = NULL;
    while (folder != NULL && (entry = readdir(folder)) != NULL) {
        char *const own = text_format("%s/%s", list, entry->d_name);
        char *const marker = entry->d_name[0] != '.' ? read_pointer(own, "gitdir", "") : NULL;
        if (marker != NULL && path_beneath(root, marker) == NULL) {
            add_each(&needs->frozen, own, worktree_files);
        }
        free(marker);
        free(own);
    }
    if (folder != NULL) {
        closedir(folder);
    }
    free(list);
}

static void protect_repository(const char *folder, struct git_needs *needs)
{
    add_each(&needs->frozen, folder, (const char *[]){"config", "config.worktree", "hooks", NULL});
    /* With this file, git would take its configuration and hooks from another folder. */
    if (has(folder, "objects", S_IFDIR)) {
        strings_take(&needs->forbidden, text_format("%s/commondir", folder));
    }
}

/* Commands can make any folder of their root look like a repository, but for its name. */
static bool is_repository(const char *folder, const char *homes)
{
    const char *const suffix = strrchr(folder, '.');
    const bool named =
        suffix != NULL && (strcmp(suffix, ".git") == 0 || strcmp(suffix, ".bare") == 0);
    return has(folder, "objects", S_IFDIR) && has(folder, "HEAD", S_IFREG) &&
           has(folder, "config", S_IFREG) && (named || !homes_cover(homes, folder));
}

/* `own` is COMMON/worktrees/NAME. Commands may have written the file that names it, so only a
 * repository that they cannot write to, and that points back, is believed. */
static void open_linked(const char *root, const char *marker, const char *own, const char *homes,
                        struct git_needs *needs)
{
    char *const back = read_pointer(own, "gitdir", "");
    char *const copy = memory_copy_text(own);
    char *const list = dirname(copy);
    const bool listed = strcmp(path_last_name(list), "worktrees") == 0;
    const char *const common = dirname(list);
    if (listed && back != NULL && strcmp(back, marker) == 0 && path_beneath(root, own) == NULL &&
        is_repository(common, homes)) {
        if (path_beneath(common, root) == NULL) {
            strings_add(&needs->writable, common);
        } else {
            /* A bare repository that holds this worktree may hold others. */
            add_each(&needs->writable, common, (const char *[]){"objects", "refs", "logs", NULL});
            add_each(&needs->readable, common,
                     (const char *[]){"HEAD", "config", "hooks", "info", "packed-refs", "shallow",
                                      "worktrees", NULL});
        }
        protect_repository(common, needs);
        add_each(&needs->frozen, common, (const char *[]){"worktrees", "modules", NULL});
        strings_add(&needs->reopened, own);
        add_each(&needs->frozen, own, worktree_files);
    }
    free(copy);
    free(back);
}

void git_find_needs(const char *root, const char *homes, struct git_needs *needs)
{
    char *const marker = text_format("%s/.git", root);
    char *const own = read_pointer(root, ".git", "gitdir: ");
    if (has(root, ".git", S_IFREG)) {
        strings_add(&needs->frozen, marker);
    }
    if (own == NULL || path_beneath(root, own) != NULL) {
        protect_repository(own != NULL ? own : marker, needs);
        protect_worktrees(root, own != NULL ? own : marker, needs);
    } else {
        open_linked(root, marker, own, homes, needs);
    }
    free(own);
    free(marker);
}

static void ask_git(const char *root, char *const *environment, const char *key,
                    struct buffer *value)
{
    char *const git = path_search(SYSTEM_PATH, "git");
    struct strings arguments = {0};
    strings_add_all(&arguments, (const char *const[]){"git", "-C", root, "config", "--global",
                                                      "--includes", "-z", key, NULL});
    int ends[2];
    if (git != NULL && pipe2(ends, O_CLOEXEC) == 0) {
        const struct spawn_spec plan = {
            .path = git,
            .arguments = arguments.items,
            .environment = environment,
            .descriptors = {STDIN_FILENO, ends[1], STDOUT_FILENO},
            .descriptor_count = 3,
        };
        pid_t pid = -1;
        const bool started = spawn(&plan, &pid) == SPAWN_STARTED;
        io_close(&ends[1]);
        /* git looks at the repository, where a command may have left a FIFO for it to wait on. */
        if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, ASK_MS) > 0) {
            io_read_all(ends[0], IDENTITY_BYTES_MAX, value);
        }
        io_close(&ends[0]);
        if (started) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
        }
    }
    strings_free(&arguments);
    free(git);
}

static void append_setting(struct buffer *settings, const char *root, char *const *environment,
                           const char *key)
{
    struct buffer value = {0};
    ask_git(root, environment, key, &value);
    if (value.length > 0) {
        buffer_printf(settings, "%s\t%s = \"", settings->length == 0 ? "[user]\n" : "",
                      strchr(key, '.') + 1);
        for (const char *cursor = value.data; *cursor != '\0'; cursor++) {
            if (strchr("\"\\\n", *cursor) != NULL) {
                buffer_append_text(settings, "\\");
            }
            buffer_append(settings, *cursor == '\n' ? "n" : cursor, 1);
        }
        buffer_append_text(settings, "\"\n");
    }
    buffer_free(&value);
}

void git_seed_identity(const char *home, const char *root, char *const *environment)
{
    char *const path = text_format("%s/.gitconfig", home);
    struct buffer settings = {0};
    struct stat status;
    /* An empty one is the mount point that a rule for ~/.gitconfig has left. */
    if (lstat(path, &status) != 0 ||
        (S_ISREG(status.st_mode) && status.st_size == 0 && unlink(path) == 0)) {
        append_setting(&settings, root, environment, "user.name");
        append_setting(&settings, root, environment, "user.email");
    }
    int file = settings.length > 0 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (file >= 0 && !io_write_all(file, settings.data, settings.length)) {
        unlink(path);
    }
    io_close(&file);
    buffer_free(&settings);
    free(path);
}
