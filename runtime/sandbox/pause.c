#include "runtime/sandbox/pause.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/init_table.h"
#include "runtime/system/linux_tree.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { GROUPS_MAX = 64 };

static struct {
    bool has_begun;
    pid_t groups[GROUPS_MAX];
    size_t count;
} paused;

static void stop_children(const struct init *init)
{
    struct buffer children = {0};
    char *const path = text_format("/proc/%d", init->pid);
    int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process >= 0) {
        linux_read_children(process, &children);
    }
    uint64_t child = 0;
    for (const char *cursor = buffer_text(&children);
         paused.count < GROUPS_MAX && text_read_number(&cursor, &child) && *cursor++ == ' ';) {
        /* A child that has yet to start its session is still in the launcher's group. */
        const pid_t group = getpgid((pid_t)child);
        if (group > 1 && group != getpgid(init->pid) && kill(-group, SIGSTOP) == 0) {
            paused.groups[paused.count++] = group;
        }
    }
    io_close(&process);
    free(path);
    buffer_free(&children);
}

void pause_begin(const struct mount_tree *tree)
{
    for (const struct init *init = init_first(); !paused.has_begun && init != NULL;
         init = LIST_NEXT(init, link)) {
        if (init->tree == tree && init->kind == TASK_COMMAND && init->launch != NULL) {
            stop_children(init);
        }
    }
    paused.has_begun = true;
}

void pause_end(void)
{
    while (paused.count > 0) {
        kill(-paused.groups[--paused.count], SIGCONT);
    }
    paused.has_begun = false;
}
