#include "runtime/supervise/main_process.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/helper.h"
#include "runtime/system/spawn.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pid_t fail(struct ending *ending, enum launch_stage stage)
{
    *ending = (struct ending){.kind = ENDING_LAUNCH_FAILED, .stage = stage, .code = errno};
    return -1;
}

/* A task with no input of its own reads the keeper's, which is /dev/null. */
static int input_of(const struct descriptors *descriptors)
{
    return descriptors->count > 2 ? descriptors->items[2] : STDIN_FILENO;
}

static bool working_folder_is_beneath(const char *root)
{
    char *const folder = getcwd(NULL, 0);
    const bool beneath = folder != NULL && path_beneath(root, folder) != NULL;
    free(folder);
    return beneath;
}

static void enter_nearest_ancestor(const char *path)
{
    char *const copy = memory_copy_text(path);
    char *ancestor = dirname(copy);
    while (chdir(ancestor) != 0 && strlen(ancestor) > 1) {
        ancestor = dirname(ancestor);
    }
    free(copy);
}

/* The check is made from inside the folder, so no link can be swapped in between. */
static bool enter_working_folder(const struct task *task, struct ending *ending)
{
    int root = root_open(&task->root);
    const bool entered = root >= 0 && fchdir(root) == 0;
    io_close(&root);
    if (!entered && errno == ESTALE) {
        ending->kind = ENDING_ROOT_REPLACED;
        return false;
    }
    if (entered && strcmp(task->cwd, ".") == 0) {
        return true;
    }
    const bool found = entered && chdir(task->cwd) == 0;
    if (!found) {
        fail(ending, LAUNCH_CWD);
    }
    if (entered && !found) {
        /* A folder outside gets the same answer whether or not it exists. */
        enter_nearest_ancestor(task->cwd);
    }
    if (entered && !working_folder_is_beneath(task->root.path)) {
        *ending = (struct ending){.kind = ENDING_OUTSIDE_ROOT};
        return false;
    }
    return found;
}

static pid_t start_program(const struct task *task, const char *path,
                           const struct descriptors *descriptors, struct ending *ending)
{
    const struct spawn_spec spec = {
        .path = path,
        .arguments = task->arguments,
        .environment = task->environment,
        .descriptors = {input_of(descriptors), descriptors->items[0], descriptors->items[1]},
        .descriptor_count = 3,
        .cgroup = task->cgroup,
    };
    pid_t pid = -1;
    const enum spawn_result result = spawn(&spec, &pid);
    if (result == SPAWN_STARTED) {
        return pid;
    }
    fail(ending, result == SPAWN_FORK_FAILED ? LAUNCH_FORK : LAUNCH_EXEC);
    /* ENOENT for a file that is there means that its interpreter is not. */
    if (result == SPAWN_EXEC_FAILED && access(path, F_OK) != 0) {
        ending->stage = LAUNCH_RESOLVE;
    }
    return -1;
}

static pid_t start_command(const struct task *task, const struct descriptors *descriptors,
                           struct ending *ending)
{
    const char *const name = task->arguments[0];
    if (task->options.resolution == RESOLUTION_EXACT_PATH || strchr(name, '/') != NULL) {
        return start_program(task, name, descriptors, ending);
    }
    const char *const folders = environment_value(task->environment, "PATH");
    char *const path = path_search(folders != NULL ? folders : "", name);
    const pid_t pid = path != NULL ? start_program(task, path, descriptors, ending)
                                   : fail(ending, LAUNCH_RESOLVE);
    free(path);
    return pid;
}

int main_process_serve_file(const struct task *task, const struct descriptors *descriptors)
{
    const struct file_call call = {
        .request = &task->options.file,
        .root = &task->root,
        .arguments = task->arguments,
        .input = input_of(descriptors),
    };
    return file_helper_run(&call, descriptors->items[0]);
}

/* A child without exec: it stays non-dumpable, and a hung disk holds it rather than the keeper. */
static pid_t start_file_helper(const struct task *task, const struct descriptors *descriptors,
                               struct ending *ending)
{
    const pid_t pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        close(KEEPER_SOCKET);
        _exit(main_process_serve_file(task, descriptors));
    }
    return pid > 0 ? pid : fail(ending, LAUNCH_FORK);
}

pid_t main_process_start(const struct task *task, const struct descriptors *descriptors,
                         struct ending *ending)
{
    if (task->options.kind == TASK_FILE) {
        return start_file_helper(task, descriptors, ending);
    }
    const pid_t pid =
        enter_working_folder(task, ending) ? start_command(task, descriptors, ending) : -1;
    /* An idle keeper must not keep a workspace's file system busy. Nothing depends on it. */
    const int ignored = chdir("/");
    (void)ignored;
    return pid;
}
