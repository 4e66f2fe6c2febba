#include "runtime/sandbox/git_identity.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/places.h"
#include "runtime/system/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { IDENTITY_BYTES_MAX = 4096, ASK_MS = 3000 };

static void ask_git(const char *root, char *const *environment, const char *key,
                    struct buffer *value)
{
    char *const git = path_search(SYSTEM_PATH, "git");
    struct strings arguments = {0};
    strings_add_all(&arguments, (const char *const[]){"git", "-C", root, "config", "--global",
                                                      "--includes", "-z", key, NULL});
    int ends[2];
    if (git != NULL && pipe2(ends, O_CLOEXEC) == 0) {
        const struct spawn_spec spec = {
            .path = git,
            .arguments = arguments.items,
            .environment = environment,
            .descriptors = {STDIN_FILENO, ends[1], STDOUT_FILENO},
            .descriptor_count = 3,
        };
        pid_t pid = -1;
        const bool started = spawn(&spec, &pid) == SPAWN_STARTED;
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
