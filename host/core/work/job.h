/* Work that belongs to the server rather than to a request. */
#ifndef HOST_CORE_WORK_JOB_H
#define HOST_CORE_WORK_JOB_H

#include "host/core/work/work.h"

enum { JOBS_FINISHED_KEPT = 32, JOBS_ENDED_MAX = 3 * JOBS_FINISHED_KEPT };

enum job_event { JOB_STARTED, JOB_OUTPUT, JOB_SETTLED };

/* Embedded in whatever waits for a job. It may stop watching from inside on_event, and must at
 * JOB_SETTLED. */
struct job_watcher {
    void (*on_event)(struct job_watcher *watcher, enum job_event event);
    TAILQ_ENTRY(job_watcher) link;
};

struct job {
    struct secret id;
    uint64_t serial;
    struct work *work;
    bool started;       /* Its program has run. */
    bool was_read;      /* A poll has been answered with its ending. */
    int64_t started_at; /* These two are times of day. */
    int64_t ended_at;
    uint64_t ended_as; /* Its place in the order in which jobs have settled. */
    struct work_observer observer;
    TAILQ_HEAD(, job_watcher) watchers;
    unsigned holds; /* One for the lists of jobs, and one for each job_hold. */
    TAILQ_ENTRY(job) link;
};

/* Takes work that has not started, and gives it an id. */
struct job *job_create(struct work *work);

/* Watchers can hear of it before this returns. A job that never ran is forgotten once they have. */
void job_start(struct job *job, const char *token);

void job_watch(struct job *job, struct job_watcher *watcher);
void job_unwatch(struct job *job, struct job_watcher *watcher);

/* Keeps a job's memory and output until job_release, even if the job is forgotten meanwhile. */
void job_hold(struct job *job);
void job_release(struct job *job);

/* Gives NULL, and the result that says why, if there is no such job. */
struct job *job_find(const char *id, struct result *failure);

/* The jobs that have not settled, oldest first; follow `link`. */
struct job *job_first_running(void);

/* Fills `ended` with the settled jobs that are still kept, in no order, and returns their count. */
size_t job_collect_ended(const struct job *ended[JOBS_ENDED_MAX]);

#endif
