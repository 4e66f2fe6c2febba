#include "host/layers/project/registry.h"

#include "host/base/config/folders.h"
#include "host/base/config/server_folder.h"
#include "host/base/json/value.h"
#include "host/core/work/job_list.h"
#include "host/layers/events/events.h"
#include "host/layers/sandbox/beacon.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SAVE_MS = 5000, ARGV_BYTES_MAX = 8 * 1024 };

enum saving { SAVING_NOTHING, SAVING_LATEST, SAVING_OUTDATED };

/* While a save is under way, `text` and `error` are its thread's. */
static struct {
    char *path;
    json_t *record;
    struct buffer text;
    int error;
    enum saving saving;
    struct offload offload;
} own;

/* A job's entry in the record. */
struct entry {
    struct attachment attachment;
    json_t *job;
};

static void save(struct offload *offload)
{
    (void)offload;
    own.error =
        server_folder_open() && locked_file_publish(own.path, buffer_bytes(&own.text)) ? 0 : errno;
    buffer_free(&own.text);
}

static void on_saved(struct offload *offload, bool timed_out)
{
    static bool reported;
    (void)offload;
    if (!reported && (timed_out || own.error != 0)) {
        reported = true;
        log_warning("%s: %s; sonbal status may not show this server's jobs", own.path,
                    strerror(timed_out ? ETIMEDOUT : own.error));
    }
}

static void update(void);

static void on_released(struct offload *offload)
{
    (void)offload;
    const bool outdated = own.saving == SAVING_OUTDATED;
    own.saving = SAVING_NOTHING;
    if (outdated) {
        update();
    }
}

static void update(void)
{
    if (own.saving != SAVING_NOTHING) {
        own.saving = SAVING_OUTDATED;
        return;
    }
    buffer_free(&own.text);
    value_append(&own.text, own.record);
    own.offload = (struct offload){.run = save, .done = on_saved, .release = on_released};
    own.saving = offload_start(&own.offload, SAVE_MS) ? SAVING_LATEST : SAVING_NOTHING;
}

static void on_job_gone(struct attachment *attachment)
{
    const struct entry *const entry = CONTAINER_OF(attachment, struct entry, attachment);
    json_t *const jobs = json_object_get(own.record, "jobs");
    for (size_t index = 0; index < json_array_size(jobs); index++) {
        if (json_array_get(jobs, index) == entry->job) {
            json_array_remove(jobs, index);
            break;
        }
    }
    update();
}

void registry_add_job(struct work *work)
{
    struct entry *const entry = memory_allocate(sizeof *entry);
    json_t *const whole = events_arguments(&work->arguments);
    bool cut = false;
    *entry = (struct entry){
        .attachment = {.on_gone = on_job_gone},
        .job = json_pack("{s:o,s:I}", "argv", job_list_shorten(whole, ARGV_BYTES_MAX, &cut),
                         "started", (json_int_t)time(NULL)),
    };
    json_decref(whole);
    json_array_append_new(json_object_get(own.record, "jobs"), entry->job);
    work_attach(work, &entry->attachment);
    update();
}

struct listing {
    struct server_visitor visitor;
    json_t *root;
    json_t *servers;
};

static bool add_recorded(struct server_visitor *visitor, const char *folder, pid_t pid)
{
    const struct listing *const listing = CONTAINER_OF(visitor, struct listing, visitor);
    char *const path = text_format("%s/record.json", folder);
    json_t *record = NULL;
    const bool read = server_folder_read(path, &record);
    if (json_equal(json_object_get(record, "root"), listing->root)) {
        json_object_del(record, "version");
        json_object_del(record, "root");
        json_object_set_new(record, "pid", json_integer(pid));
        json_array_append(listing->servers, record);
    }
    json_decref(record);
    free(path);
    return read;
}

static void add_unrecorded(const char *root, json_t *servers)
{
    pid_t pids[BEACONS_MAX];
    for (size_t index = beacon_find(root, pids); index-- > 0;) {
        bool recorded = false;
        for (size_t other = 0; other < json_array_size(servers); other++) {
            const json_t *const pid = json_object_get(json_array_get(servers, other), "pid");
            recorded |= json_integer_value(pid) == pids[index];
        }
        if (!recorded) {
            json_array_append_new(servers, json_pack("{s:n,s:n,s:[],s:i}", "agent", "started",
                                                     "jobs", "pid", (int)pids[index]));
        }
    }
}

json_t *registry_list(const char *root)
{
    json_t *servers = json_array();
    struct listing listing = {{add_recorded}, value_of_text(root), servers};
    if (!server_folders_visit(&listing.visitor)) {
        log_error("%s/servers: cannot tell which servers run: %s; try again, as their user",
                  folders()->state, strerror(errno));
        json_decref(servers);
        servers = NULL;
    } else {
        add_unrecorded(root, servers);
    }
    json_decref(listing.root);
    return servers;
}

bool registry_join(const char *root)
{
    own.path = text_format("%s/record.json", server_folder());
    own.record = json_pack("{s:i,s:o,s:o?,s:I,s:[]}", "version", REGISTRY_VERSION, "root",
                           value_of_text(root), "agent", value_of_text(events_agent()), "started",
                           (json_int_t)time(NULL), "jobs");
    value_append(&own.text, own.record);
    save(NULL);
    if (own.error != 0) {
        log_error("%s/servers: cannot record this server: %s; name another folder with --state-dir",
                  folders()->state, strerror(own.error));
    }
    beacon_start(root);
    return own.error == 0;
}
