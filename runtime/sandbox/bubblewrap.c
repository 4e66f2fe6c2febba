#include "runtime/sandbox/bubblewrap.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/filter.h"
#include "runtime/sandbox/git.h"
#include "runtime/sandbox/graft.h"
#include "runtime/sandbox/image.h"
#include "runtime/sandbox/notes.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/plan.h"
#include "runtime/sandbox/points.h"
#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/scratch.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Static, since exec frees them. */
static struct strings arguments;
static struct layout layout;

#define ADD(...) add((const char *const[]){__VA_ARGS__, NULL})

static void add(const char *const *words)
{
    strings_add_all(&arguments, words);
}

static void add_descriptor(const char *option, int descriptor)
{
    ADD(option);
    strings_take(&arguments, text_format("%d", descriptor));
}

static void fill(int file, struct bytes contents)
{
    if (file < 0 || !io_write_all(file, contents.data, contents.length) ||
        lseek(file, 0, SEEK_SET) != 0) {
        sandbox_fail_to("make", "a file in memory");
    }
}

static int make_file(const char *name, struct bytes contents)
{
    const int file = memfd_create(name, 0);
    fill(file, contents);
    return file;
}

/* It is run from a descriptor, so that no command has a path to it. The link gives it its name. */
static void add_launcher(void)
{
    const int image = open_exactly(SCRATCH "/" KEEPER_NAME);
    if (image < 0) {
        sandbox_fail_to("open", "the sandbox's first program");
    }
    ADD("--setenv", "PATH", SANDBOX_FOLDER, "--symlink");
    strings_take(&arguments, text_format("/proc/self/fd/%d", image));
    ADD(SANDBOX_FOLDER "/" KEEPER_NAME);
}

static void add_mount(const struct mount *mount)
{
    if (mount->kind == MOUNT_LINK && layout_above(&layout, mount->path) == NULL) {
        ADD("--symlink", mount->source, mount->path);
    } else if (mount->kind != MOUNT_LINK && !mount->grafted) {
        /* By descriptor, so that a running command cannot swap in a link after the plan. */
        const int source = open_exactly(mount->source);
        if (source < 0) {
            sandbox_fail_to("open", mount->source);
        }
        const bool writable = mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE;
        add_descriptor(writable ? "--bind-fd" : "--ro-bind-fd", source);
        ADD(mount->path);
    }
}

static char *find_bubblewrap(const struct task *task)
{
    struct strings named = sandbox_spec_paths(task->sandbox_spec, MOUNT_RULE_BUBBLEWRAP);
    char *const path =
        named.count > 0 ? memory_copy_text(named.items[0]) : path_search(SYSTEM_PATH, "bwrap");
    char *const real = path != NULL ? realpath(path, NULL) : NULL;
    if (real == NULL) {
        sandbox_fail("bubblewrap is missing (%s: %s); install the package bubblewrap, or give its "
                     "path as \"bubblewrap\" in the global sandbox.json",
                     path != NULL ? path : "bwrap in " SYSTEM_PATH, strerror(errno));
    }
    if (layout_lets_write(&layout, real) || layout_lets_write(&layout, path)) {
        sandbox_fail("commands could change bubblewrap, at %s; install it somewhere else", path);
    }
    strings_free(&named);
    free(path);
    return real;
}

static void plan_sandbox(const struct task *task)
{
    int root = task->options.kind != TASK_PROBE ? root_open(&task->root) : -1;
    if (task->options.kind != TASK_PROBE && root < 0 && errno == ESTALE) {
        _exit(BUBBLEWRAP_ROOT_REPLACED);
    }
    io_close(&root);
    plan_layout(task, &layout);
}

static void describe_sandbox(const struct task *task, struct buffer *notes)
{
    ADD("--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
        "--new-session", "--proc", "/proc", "--dev", "/dev");
    for (size_t index = 0; index < layout.count; index++) {
        const struct mount *const mount = &layout.mounts[index];
        add_mount(mount);
        if (mount->kind == MOUNT_MASK) {
            notes_add(notes, NOTE_MASKED, mount->path);
        }
        if (mount->guarded) {
            notes_add(notes, NOTE_GUARDED, mount->path);
        }
    }
    add_launcher();
    ADD("--remount-ro", "/");
    if (geteuid() == 0) {
        /* root needs no capability to write to /proc/sys. */
        ADD("--remount-ro", "/proc");
    }
    if (filter_program().length == 0) {
        sandbox_fail("libseccomp cannot build the filter; install version 2.5.5 or later, or "
                     "Debian's 2.5.4");
    }
    add_descriptor("--seccomp", make_file("filter", filter_program()));
    notes_add_each(notes, NOTE_FORBIDDEN, &layout.forbidden);
    notes_add_each(notes, NOTE_SOCKETS, &layout.sockets);
    if (task->sandbox_spec->namespace_count < NAMESPACE_COUNT) {
        notes_add(notes, NOTE_HOST_NETWORK, "");
    }
}

/* Nothing runs here but the keeper, which hands out its namespaces and leaves. Its program stays.
 */
static void describe_space(const struct task *task)
{
    struct strings homes = sandbox_spec_paths(task->sandbox_spec, MOUNT_RULE_SOURCE);
    if (homes.count > 0 && io_make_folders(homes.items[0], 0700)) {
        git_seed_identity(homes.items[0], task->root.path, task->environment);
    }
    strings_free(&homes);
    ADD("--unshare-net", "--dev-bind", "/", "/", "--tmpfs", SCRATCH, "--setenv", "PATH", SCRATCH,
        "--perms", "0555");
    add_descriptor("--file", make_file("image", (struct bytes){inside_image, inside_image_size}));
    ADD(SCRATCH "/" KEEPER_NAME);
}

void bubblewrap_become(const struct task *task, int socket, int errors)
{
    const struct sandbox_spec *const sandbox_spec = task->sandbox_spec;
    if (dup2(errors, STDERR_FILENO) < 0 || dup2(socket, KEEPER_SOCKET) < 0) {
        _exit(EXIT_FAILURE);
    }
    for (size_t index = 0; index < sandbox_spec->namespace_count; index++) {
        if (setns(sandbox_spec->namespaces[index], 0) != 0) {
            sandbox_fail_to("join", "the sandbox's namespaces");
        }
    }
    closefrom(NOTES_FILE);
    const int notes_file = memfd_create("notes", 0);
    struct buffer notes = {0};
    ADD("bwrap", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--chdir", "/");
    if (sandbox_spec->namespace_count > 0) {
        plan_sandbox(task);
    }
    char *const program = find_bubblewrap(task);
    if (sandbox_spec->namespace_count == 0) {
        describe_space(task);
    } else {
        points_prepare(&layout);
        graft_mounts(&layout, program);
        describe_sandbox(task, &notes);
    }
    fill(notes_file, buffer_bytes(&notes));
    ADD("--", KEEPER_NAME);

    char *const no_variables[] = {NULL};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(program, arguments.items, no_variables);
    sandbox_fail_to("run bubblewrap, at", program);
}
