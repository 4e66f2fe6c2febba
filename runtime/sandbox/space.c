#include "runtime/sandbox/space.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { BUILD_MS = 20 * 1000 };

static const char namespace_cure[] =
    "allow user namespaces: sysctl user.max_user_namespaces must be above 0, and "
    "kernel.unprivileged_userns_clone, if it exists, 1. On Ubuntu, give bubblewrap the AppArmor "
    "profile in docs/sandbox.md. In a container, use --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined";

static const struct {
    const char *symptom;
    const char *cure;
} cures[] = {
    {"Unknown option", "install a current bubblewrap package, or version 0.10 or later"},
    {"namespace", namespace_cure},
    {"uid map", namespace_cure},
    {"Operation not permitted", namespace_cure},
    {"slave", namespace_cure},
    {"bwrap: ", "try again, and check bubblewrap with sonbal doctor"},
};

static char *out_of_resources(void)
{
    return text_format("cannot start bubblewrap: %s; try again", strerror(errno));
}

char *space_explain(const struct ending *ending)
{
    if (ending->kind == ENDING_LAUNCH_FAILED) {
        errno = ending->code;
        return out_of_resources();
    }
    if (ending->kind == ENDING_TIMED_OUT) {
        return text_format("bubblewrap did not start a sandbox in %d s; check it, and the disk, "
                           "with sonbal doctor",
                           BUILD_MS / 1000);
    }
    for (size_t index = 0; index < COUNT_OF(cures); index++) {
        if (text_starts_with(ending->detail, "bwrap: ") &&
            strstr(ending->detail, cures[index].symptom) != NULL) {
            return text_format("%s; %s", ending->detail, cures[index].cure);
        }
    }
    return strchr(ending->detail, ';') != NULL
               ? memory_copy_text(ending->detail)
               : text_format("bubblewrap did not start a sandbox%s%s; check it with sonbal doctor",
                             ending->detail[0] != '\0' ? ": " : "", ending->detail);
}

static void on_output(struct execution_observer *observer, enum stream stream, struct bytes data)
{
    (void)observer;
    (void)stream;
    (void)data;
}

static void on_stuck(struct execution_observer *observer, const struct ending *ending)
{
    (void)observer;
    (void)ending;
}

static bool start(struct space *space, const struct task *task)
{
    space->execution = execution_start(task, bytes_of_text(""), &space->observer);
    return space->execution != NULL;
}

static void finish(struct space *space, char *problem)
{
    io_close(&space->channel);
    strings_free(&space->sandbox_spec.mount_rules);
    if (problem != NULL) {
        space_close(space);
    }
    space->on_built(space, problem);
}

static void on_gone(struct execution_observer *observer, const struct ending *ending)
{
    struct space *const space = CONTAINER_OF(observer, struct space, observer);
    char mark = 0;
    space->execution = NULL;
    if (ending->kind != ENDING_EXITED) {
        finish(space, space_explain(ending));
    } else if (space->namespaces.count > 0) {
        finish(space, NULL);
    } else if (wire_receive(space->channel, &mark, 1, &space->namespaces) != 1 ||
               space->namespaces.count != NAMESPACE_COUNT) {
        finish(space, out_of_resources());
    } else {
        space_lend(space, true, &space->sandbox_spec);
        if (!start(space, &space->task)) {
            finish(space, out_of_resources());
        }
    }
}

char *space_build(struct space *space, const struct space_request *request)
{
    static char name[] = "probe";
    static char *const arguments[] = {name, NULL};
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, sockets) != 0) {
        return out_of_resources();
    }
    space->channel = sockets[0];
    space->observer = (struct execution_observer){NULL, on_output, on_gone, on_stuck};
    space->sandbox_spec = (struct sandbox_spec){0};
    if (request->home != NULL) {
        sandbox_spec_add(&space->sandbox_spec, MOUNT_RULE_SOURCE, request->home);
    }
    if (request->bubblewrap != NULL) {
        sandbox_spec_add(&space->sandbox_spec, MOUNT_RULE_BUBBLEWRAP, request->bubblewrap);
    }
    space->task = (struct task){
        .options = {.kind = TASK_PROBE, .timeout_ms = BUILD_MS},
        .root = {.path = "/"},
        .cwd = ".",
        .arguments = arguments,
        .environment = &arguments[1],
        .sandbox_spec = &space->sandbox_spec,
    };
    struct task first = space->task;
    first.root.path = request->root;
    first.environment = request->environment;
    first.streams = &(const struct task_streams){.input = sockets[1], .output = -1};
    char *const problem = start(space, &first) ? NULL : out_of_resources();
    io_close(&sockets[1]);
    if (problem != NULL) {
        io_close(&space->channel);
        strings_free(&space->sandbox_spec.mount_rules);
    }
    return problem;
}

void space_cancel(struct space *space)
{
    if (space->execution != NULL) {
        execution_cancel(space->execution);
    }
}

void space_close(struct space *space)
{
    wire_close_descriptors(&space->namespaces);
}

void space_lend(const struct space *space, bool network, struct sandbox_spec *sandbox_spec)
{
    memcpy(sandbox_spec->namespaces, space->namespaces.items, sizeof sandbox_spec->namespaces);
    sandbox_spec->namespace_count = network ? NAMESPACE_COUNT : NAMESPACE_NETWORK;
}
