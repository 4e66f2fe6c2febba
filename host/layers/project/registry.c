#include "host/layers/project/registry.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/layers/events/events.h"
#include "host/layers/sandbox/beacon.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SAVE_MS = 5000, RECORD_BYTES_MAX = 8 * 1024 * 1024, READ_ATTEMPTS = 100 };

enum saving { SAVING_NOTHING, SAVING_LATEST, SAVING_OUTDATED };

/* While a save is under way, `text` and `file` are its thread's. */
static struct {
    const char *root; /* NULL unless this server has joined. */
    char *path;
    char *draft;
    json_t *record;
    struct buffer text;
    int file;
    int error;
    enum saving saving;
    struct offload offload;
} own = {.file = -1};

/* A job's entry in the record. */
struct entry {
    struct attachment attachment;
    json_t *job;
};

static char *records_folder(void)
{
    return text_format("%s/servers", folders()->state);
}

/* The new record is locked before it takes the name, and the old one is let go only after that. */
static void save(struct offload *offload)
{
    (void)offload;
    const struct flock lock = {.l_type = F_WRLCK};
    int file = open(own.draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool saved = file >= 0 && fcntl(file, F_SETLK, &lock) == 0 &&
                       io_write_all(file, own.text.data, own.text.length) &&
                       rename(own.draft, own.path) == 0;
    own.error = saved ? 0 : errno;
    if (saved) {
        io_close(&own.file);
        own.file = file;
    } else {
        unlink(own.draft);
        io_close(&file);
    }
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
    if (own.root == NULL) {
        unlink(own.path);
    } else if (outdated) {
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

static void release_entry(struct attachment *attachment)
{
    free(CONTAINER_OF(attachment, struct entry, attachment));
}

void registry_add_job(struct work *work)
{
    struct entry *const entry = memory_allocate(sizeof *entry);
    *entry = (struct entry){
        .attachment = {.on_gone = on_job_gone, .release = release_entry},
        .job = json_pack("{s:o,s:I}", "argv", events_arguments(&work->arguments), "started",
                         (json_int_t)time(NULL)),
    };
    json_array_append_new(json_object_get(own.record, "jobs"), entry->job);
    work_attach(work, &entry->attachment);
    update();
}

static bool parse_record(int file, pid_t holder, json_t **record)
{
    struct buffer text = {0};
    const bool read = io_read_all(file, RECORD_BYTES_MAX, &text);
    *record = read ? json_loadb(buffer_text(&text), text.length, 0, NULL) : NULL;
    json_object_set_new(*record, "pid", json_integer(holder > 0 ? holder : 0));
    buffer_free(&text);
    return read;
}

/* A record without a lock is a dead server's, unless a newer one has just replaced it. Returns
 * false and sets errno if it cannot be told. */
static bool read_if_live(const char *path, json_t **record)
{
    bool known = true;
    bool replaced = true;
    for (int attempt = 0; replaced && attempt < READ_ATTEMPTS; attempt++) {
        struct flock lock = {.l_type = F_RDLCK};
        struct stat status;
        int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        known = file >= 0 && fcntl(file, F_GETLK, &lock) == 0 && fstat(file, &status) == 0;
        replaced = known && lock.l_type == F_UNLCK && status.st_nlink == 0;
        if (known && lock.l_type != F_UNLCK) {
            known = parse_record(file, lock.l_pid, record);
        } else if (known && !replaced) {
            unlink(path);
        }
        io_close(&file);
    }
    return known || error_is_out_of_reach(errno);
}

/* Adds the live servers of `root`. Returns false and sets errno. */
static bool list_servers(const char *folder, const char *root, json_t *servers)
{
    json_t *const wanted = value_of_text(root);
    struct strings names = {0};
    bool listed = locked_file_list(folder, &names);
    for (size_t index = 0; listed && index < names.count; index++) {
        char *const path = text_format("%s/%s", folder, names.items[index]);
        json_t *record = NULL;
        listed = read_if_live(path, &record);
        if (json_equal(json_object_get(record, "root"), wanted)) {
            json_object_del(record, "version");
            json_object_del(record, "root");
            json_array_append(servers, record);
        }
        json_decref(record);
        free(path);
    }
    strings_free(&names);
    json_decref(wanted);
    return listed;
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
    char *const folder = records_folder();
    if (!list_servers(folder, root, servers)) {
        log_error("%s: cannot tell which servers run: %s; try again, as their user", folder,
                  strerror(errno));
        json_decref(servers);
        servers = NULL;
    } else {
        add_unrecorded(root, servers);
    }
    free(folder);
    return servers;
}

bool registry_join(const char *root)
{
    char *const folder = records_folder();
    /* Only to clear away the records of dead servers. */
    json_t *const others = json_array();
    list_servers(folder, root, others);
    json_decref(others);
    /* Names sort by age. */
    char *const prefix = text_format("%012lld-", (long long)time(NULL));
    const struct secret name = secret_make(prefix);
    free(prefix);
    own.root = root;
    own.path = text_format("%s/%s", folder, name.text);
    own.draft = text_format("%s/.%s", folder, name.text);
    own.record = json_pack("{s:i,s:o,s:o?,s:I,s:[]}", "version", REGISTRY_VERSION, "root",
                           value_of_text(root), "agent",
                           events_agent() != NULL ? value_of_text(events_agent()) : NULL, "started",
                           (json_int_t)time(NULL), "jobs");
    value_append(&own.text, own.record);
    if (io_make_folders(folder, 0700)) {
        save(NULL);
    } else {
        own.error = errno;
    }
    if (own.error != 0) {
        log_error("%s: cannot record this server: %s; name another folder with --state-dir", folder,
                  strerror(own.error));
    }
    free(folder);
    beacon_start(root);
    return own.error == 0;
}

void registry_leave(void)
{
    if (own.root != NULL) {
        own.root = NULL;
        unlink(own.path);
    }
}
