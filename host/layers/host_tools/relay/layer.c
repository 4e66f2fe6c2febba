/* Before a sandboxed command starts, brings its project's shim folder up to date, and shares it. */
#include "host/base/config/folders.h"
#include "host/base/config/server_folder.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/git/inside.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/shim_folder.h"
#include "host/layers/host_tools/grants/store.h"
#include "host/layers/host_tools/protocol/places.h"
#include "host/layers/host_tools/relay/relay.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DISK_MS = 10 * 1000, SHIM_PASSES_MAX = 8 };

struct refresh {
    struct offload offload;
    struct work *work;
    struct relay *relay;
    char *key; /* For stamps_remember. */

    /* The worker's. */
    char *root;
    char *shim_folder;
    struct buffer own_folders; /* The part of PATH that is in the project. */
    int listener;
    bool ready;
    bool is_needed; /* The user has granted tools here, or that could not be ruled out. */
    struct stamps stamps;
    char *problem;
    struct strings hidden_tools; /* Each with the path of the project's own program beside it. */
    struct strings own_programs;
};

struct use {
    struct attachment attachment;
    struct relay *relay;
};

/* A folder's stamp covers the names that it lacks, so only the others need one of their own. */
static void stamp_own_programs(struct refresh *refresh, const struct grants *grants)
{
    char *const list = memory_copy_text(buffer_text(&refresh->own_folders));
    char *rest = list;
    for (const char *folder = NULL; (folder = strsep(&rest, ":")) != NULL && rest != NULL;) {
        stamps_add(&refresh->stamps, folder, STAMP_CONTENTS);
        for (size_t index = 0; index < grants->count; index++) {
            char *const path = text_format("%s/%s", folder, grants->items[index].name);
            struct stat status;
            if (lstat(path, &status) == 0 || errno != ENOENT) {
                stamps_add(&refresh->stamps, path, STAMP_IDENTITY);
            }
            free(path);
        }
    }
    free(list);
}

static bool set_shims(struct refresh *refresh, bool *changed)
{
    free(refresh->problem);
    strings_free(&refresh->hidden_tools);
    strings_free(&refresh->own_programs);
    struct grants grants = {0};
    struct strings names = {0};
    stamps_free(&refresh->stamps);
    grants_stamp(&refresh->stamps);
    shim_folder_stamp(refresh->shim_folder, &refresh->stamps);
    refresh->problem = grants_in_force(refresh->root, NULL, &grants);
    if (refresh->problem == NULL) {
        char *const shared = text_format("%s/" SHIM_FOLDER_SHARED, refresh->shim_folder);
        refresh->problem = git_inside_update(refresh->root, shared, &refresh->stamps, &names);
        free(shared);
    }
    stamp_own_programs(refresh, &grants);
    for (size_t index = 0; index < grants.count; index++) {
        const char *const name = grants.items[index].name;
        char *const own = path_search(buffer_text(&refresh->own_folders), name);
        strings_add(own != NULL ? &refresh->hidden_tools : &names, name);
        if (own != NULL) {
            strings_take(&refresh->own_programs, own);
        }
    }
    /* While the grants cannot be read, running jobs keep their shims, whose calls are refused. */
    const bool set =
        refresh->problem == NULL && shim_folder_set_shims(refresh->shim_folder, &names, changed);
    strings_free(&names);
    grants_free(&grants);
    return set;
}

static void run(struct offload *offload)
{
    struct refresh *const refresh = CONTAINER_OF(offload, struct refresh, offload);
    /* Two of this server's threads must not both open the shim folder. No other process can hold
     * it. */
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&opening);
    refresh->ready = shim_folder_is_open(refresh->shim_folder);
    if (!refresh->ready) {
        const bool opened = shim_folder_open(refresh->shim_folder, refresh->root, events_agent());
        refresh->listener = opened ? server_folder_listen(refresh->shim_folder,
                                                          SHIM_FOLDER_SHARED "/" SHIM_FOLDER_SOCKET)
                                   : -1;
        refresh->ready = refresh->listener >= 0;
        if (!refresh->ready) {
            const int error = errno;
            removal_remove(AT_FDCWD, refresh->shim_folder);
            errno = error;
        }
    }
    pthread_mutex_unlock(&opening);
    bool changed = true;
    for (unsigned pass = 0; refresh->ready && changed && pass < SHIM_PASSES_MAX; pass++) {
        changed = false;
        refresh->ready = set_shims(refresh, &changed);
    }
    if (!refresh->ready && refresh->problem == NULL) {
        refresh->problem = text_format("%s: %s; make room there, or name another state folder",
                                       folders()->state, strerror(errno));
    }
    if (!refresh->ready) {
        struct grants grants = {0};
        char *const problem = grants_in_force(refresh->root, NULL, &grants);
        /* The built-in grant comes last. */
        refresh->is_needed =
            problem != NULL || (grants.count > 0 && grants.items[0].scope != GRANT_BUILT_IN);
        free(problem);
        grants_free(&grants);
    }
}

static void report_conflicts(const struct refresh *refresh)
{
    struct relay *const relay = refresh->relay;
    for (size_t index = 0; index < refresh->hidden_tools.count; index++) {
        const char *const name = refresh->hidden_tools.items[index];
        const char *const own = refresh->own_programs.items[index];
        if (!strings_contain(&relay->conflicts, name)) {
            strings_add(&relay->conflicts, name);
            log_warning("%s is the project's own, and runs in place of the host's %s", own, name);
            events_record("shim_conflict", relay->root.path,
                          json_pack("{s:s,s:o}", "name", name, "path", value_of_text(own)));
        }
    }
}

/* Appends the folders of the work's PATH that are in its project, and returns how long the part is
 * that they lead. */
static size_t find_own_folders(const struct work *work, struct buffer *own)
{
    const char *const path = environment_value(work->environment.items, "PATH");
    char *const copy = memory_copy_text(path);
    char *rest = copy;
    size_t leading = 0;
    for (const char *folder = NULL; (folder = strsep(&rest, ":")) != NULL;) {
        if (folder[0] == '/' && path_beneath(work->root, folder) != NULL) {
            buffer_printf(own, "%s:", folder);
            leading = folder == copy + leading ? own->length : leading;
        }
    }
    free(copy);
    return leading;
}

static void share(struct work *work, const struct relay *relay)
{
    struct buffer path = {0};
    const char *const before = environment_value(work->environment.items, "PATH");
    const size_t leading = find_own_folders(work, &path);
    path.length = leading;
    buffer_printf(&path, INSIDE_SHIMS "%s%s", leading < strlen(before) ? ":" : "",
                  before + size_min(leading, strlen(before)));
    environment_set(&work->environment, "PATH", path.data);
    environment_set(&work->environment, RELAY_VARIABLE, INSIDE_SOCKET);
    char *const shared = text_format("%s/" SHIM_FOLDER_SHARED, relay->shim_folder);
    sandbox_share(work, shared, INSIDE_SHARED);
    sandbox_share_executable(work, INSIDE_IMAGE);
    free(shared);
    buffer_free(&path);
}

static void adopt_socket(struct refresh *refresh)
{
    if (refresh->listener >= 0) {
        relay_listen(refresh->relay, refresh->listener);
        refresh->listener = -1;
    }
}

/* Without its shims a command would run another program of a granted tool's name, which has neither
 * the login nor the grant's limits. So it runs without them only where the user granted nothing. */
static void on_refreshed(struct offload *offload, bool timed_out)
{
    struct refresh *const refresh = CONTAINER_OF(offload, struct refresh, offload);
    struct relay *const relay = refresh->relay;
    if (!timed_out) {
        adopt_socket(refresh);
    }
    if (timed_out || refresh->is_needed) {
        work_refuse(refresh->work, "sandbox_unavailable", "host tools cannot be set up: %s",
                    timed_out ? "the state folder's disk is slow; try again" : refresh->problem);
        return;
    }
    if (refresh->problem != NULL && !relay->warned) {
        log_warning("commands in %s get no host tools: %s", relay->root.path, refresh->problem);
    }
    relay->warned = refresh->problem != NULL;
    if (refresh->problem == NULL) {
        stamps_remember(refresh->key, &refresh->stamps);
    }
    if (refresh->ready) {
        report_conflicts(refresh);
        share(refresh->work, relay);
    }
    work_continue(refresh->work);
}

static void release(struct offload *offload)
{
    struct refresh *const refresh = CONTAINER_OF(offload, struct refresh, offload);
    /* After a timeout the folder counts as open all the same, so its socket must be served. */
    adopt_socket(refresh);
    refresh->relay->users--;
    strings_free(&refresh->hidden_tools);
    strings_free(&refresh->own_programs);
    buffer_free(&refresh->own_folders);
    stamps_free(&refresh->stamps);
    free(refresh->key);
    free(refresh->problem);
    free(refresh->shim_folder);
    free(refresh->root);
    free(refresh);
}

static struct refresh *refresh_create(struct relay *relay)
{
    struct refresh *const refresh = memory_allocate(sizeof *refresh);
    *refresh = (struct refresh){
        .offload = {.run = run, .done = on_refreshed, .release = release},
        .relay = relay,
        .root = memory_copy_text(relay->root.path),
        .shim_folder = memory_copy_text(relay->shim_folder),
        .listener = -1,
    };
    relay->users++;
    return refresh;
}

void host_tools_prepare(const struct workspace *workspace)
{
    struct refresh *const refresh = refresh_create(relay_obtain(&workspace->root));
    run(&refresh->offload);
    release(&refresh->offload);
}

static void on_gone(struct attachment *attachment)
{
    CONTAINER_OF(attachment, struct use, attachment)->relay->users--;
}

static void admit(struct work *work)
{
    /* Before the work can write there. Roots are known by their private homes. */
    if (sandbox_covers(work)) {
        program_distrust_writable(sandbox_policy(work));
    }
    if (!sandbox_covers(work) || !work->may_call_host_tools) {
        work_continue(work);
        return;
    }
    struct relay *const relay = relay_obtain(&work->workspace->root);
    struct use *const use = memory_allocate(sizeof *use);
    *use = (struct use){{.on_gone = on_gone}, relay};
    relay->users++;
    work_attach(work, &use->attachment);
    char *const key = text_format("%s:%s", relay->shim_folder,
                                  environment_value(work->environment.items, "PATH"));
    if (stamps_recall(key)) {
        free(key);
        share(work, relay);
        work_continue(work);
        return;
    }
    struct refresh *const refresh = refresh_create(relay);
    refresh->key = key;
    refresh->work = work;
    find_own_folders(work, &refresh->own_folders);
    offload_perform(&refresh->offload, DISK_MS);
}

const struct layer host_tools_layer = {.admit = admit, .close = relays_close};
