#include "tests/unit/core_rig.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/core/tools/launch.h"
#include "host/layers/project/tools/project_tools.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct core_rig core_rig = {.executions = TAILQ_HEAD_INITIALIZER(core_rig.executions)};

static const struct layer *const layers[] = {&core_rig.layer, NULL};

struct execution *execution_start(const struct task *task, struct bytes input,
                                  struct execution_observer *observer)
{
    (void)task;
    (void)input;
    if (core_rig.launch_error != 0) {
        errno = core_rig.launch_error;
        return NULL;
    }
    struct execution *const execution = memory_zeroed(sizeof *execution);
    execution->observer = observer;
    TAILQ_INSERT_TAIL(&core_rig.executions, execution, link);
    return execution;
}

void execution_cancel(struct execution *execution)
{
    execution->cancelled = true;
}

void execution_kill(struct execution *execution)
{
    execution->cancelled = true;
}

void core_rig_end(struct execution *execution, const struct ending *ending)
{
    TAILQ_REMOVE(&core_rig.executions, execution, link);
    execution->observer->on_gone(execution->observer, ending);
    free(execution);
}

void core_rig_finish_all(struct bytes output, const struct ending *ending)
{
    struct execution *next = NULL;
    for (struct execution *each = TAILQ_FIRST(&core_rig.executions); each != NULL; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->observer->on_started != NULL) {
            each->observer->on_started(each->observer);
        }
        each->observer->on_output(each->observer, STREAM_OUTPUT, output);
        core_rig_end(each, ending);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(core_rig.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void core_rig_open(void)
{
    static char pattern[] = "/tmp/sonbal-rig-XXXXXX";
    layers_use(layers);
    core_rig.folder = mkdtemp(pattern);
    if (core_rig.folder == NULL || atexit(remove_folder) != 0 ||
        setenv("HOME", core_rig.folder, 1) != 0 ||
        !folders_open(core_rig.folder, core_rig.folder) || settings_load() != NULL) {
        abort();
    }
    launch_apply_settings();
}

void core_rig_lock(void)
{
    char *problem = NULL;
    workspace_lock(workspace_open(core_rig.folder, &problem));
    if (problem != NULL) {
        abort();
    }
    project_tools_add("/project", false);
}

void execution_pause_output(struct execution *execution, bool paused)
{
    (void)execution;
    (void)paused;
}
