#include "host/layers/events/earlier_jobs.h"

#include "host/base/config/server_folder.h"
#include "host/base/json/value.h"
#include "host/base/text/timestamp.h"
#include "host/core/work/job_list.h"
#include "host/core/work/workspace.h"
#include "host/layers/events/journal.h"
#include "runtime/base/io.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A server's second answer may wait for the search, so that reads only the end of the log. */
enum {
    JOBS_MAX = 10,
    AGE_MS = 7 * 24 * 60 * 60 * 1000,
    READ_BYTES_MAX = 2 * 1024 * 1024,
    EVENTS_MAX = 1000,
};

struct search {
    struct timestamp oldest;
    size_t bytes_left;
    unsigned events_left;
    json_t *seen; /* By job_id: its entry in `jobs`, or null if it is not listed. */
    json_t *jobs;
};

static struct timestamp server_start;

static bool belongs_here(const json_t *event)
{
    const char *const root = value_member(event, "root", NULL);
    const pid_t pid = (pid_t)json_integer_value(json_object_get(event, "pid"));
    if (root == NULL) {
        return false;
    }
    char *const problem = workspace_check_root(root);
    const bool is_allowed = problem == NULL;
    free(problem);
    /* An earlier server may have had this one's process id. */
    return is_allowed &&
           (pid == getpid() ? strcmp(value_member(event, "time", ""), server_start.text) < 0
                            : !server_folder_is_held_by(pid));
}

static json_t *add_job(struct search *search, json_t *event)
{
    static const char *const kept[] = {"job_id", "label",     "argv",   "root",          "status",
                                       "cause",  "exit_code", "signal", "limit_exceeded"};
    json_t *const entry = json_object();
    for (size_t index = 0; index < COUNT_OF(kept); index++) {
        json_object_set(entry, kept[index], json_object_get(event, kept[index]));
    }
    json_object_update_missing_new(entry, json_pack("{s:s}", "status", "unknown"));
    json_array_append_new(search->jobs, entry);
    return entry;
}

/* Events come latest first, so a job's ending comes before its start. */
static void take_event(struct search *search, json_t *event)
{
    const char *const id = value_member(event, "job_id", NULL);
    if (id == NULL || !journal_starts_or_ends_job(event)) {
        return;
    }
    json_t *const time = json_object_get(event, "time");
    json_t *entry = json_object_get(search->seen, id);
    if (entry == NULL) {
        const bool is_listed = json_array_size(search->jobs) < JOBS_MAX &&
                               strcmp(value_member(event, "time", ""), search->oldest.text) >= 0 &&
                               !value_member_is(event, "event", "refusal") && belongs_here(event);
        entry = is_listed ? add_job(search, event) : json_null();
        json_object_set(search->seen, id, entry);
    }
    json_object_set(entry, value_member_is(event, "event", "job_started") ? "started" : "ended",
                    time);
}

static void search_file(struct search *search, unsigned age)
{
    static const char mark[] = "\"job_id\"";
    char *const path = journal_path(age);
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const off_t size = file >= 0 ? lseek(file, 0, SEEK_END) : 0;
    const size_t wanted = size > 0 ? size_min((size_t)size, search->bytes_left) : 0;
    char *const text = memory_allocate(wanted + 1);
    ssize_t end = wanted > 0 ? pread(file, text, wanted, size - (off_t)wanted) : 0;
    search->bytes_left -= wanted;
    while (end > 0 && search->events_left > 0) {
        const char *const newline = memrchr(text, '\n', (size_t)end - 1);
        const char *const line = newline != NULL ? newline + 1 : text;
        const size_t length = (size_t)(text + end - line);
        if (memmem(line, length, mark, strlen(mark)) != NULL) {
            json_t *const event = json_loadb(line, length, 0, NULL);
            take_event(search, event);
            json_decref(event);
            search->events_left--;
        }
        end = line - text;
    }
    free(text);
    io_close(&file);
    free(path);
}

static json_t *read_jobs(void)
{
    struct search search = {timestamp_format(timestamp_now() - AGE_MS), READ_BYTES_MAX, EVENTS_MAX,
                            json_object(), json_array()};
    search_file(&search, 0);
    search_file(&search, 1);
    json_decref(search.seen);
    return search.jobs;
}

void earlier_jobs_open(void)
{
    server_start = timestamp_format(timestamp_now());
    job_list_set_earlier(read_jobs);
}
