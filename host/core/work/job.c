#include "host/core/work/job.h"

#include "host/base/text/timestamp.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An id is "job_", this server's mark, "_", a serial number, "_" and a secret. The first parts only
 * tell why an id is not known. */
enum { MARK_LENGTH = 10, HEAD_BYTES = 64 * 1024, TAIL_BYTES = 1024 * 1024 };

TAILQ_HEAD(job_list, job);

/* The latest JOBS_FINISHED_KEPT settled jobs of one kind, oldest first. */
struct kept_jobs {
    struct job_list list;
    unsigned count;
};

static struct {
    struct job_list running;
    struct kept_jobs finished;
    /* These have no output, and are kept apart so that they never evict a job that has some. */
    struct kept_jobs never_started;
    /* Those that left `finished` before anyone had read their ending. */
    struct kept_jobs unread;
    uint64_t last_serial;
    uint64_t settled_count;
    char mark[MARK_LENGTH + 1];
} jobs = {
    .running = TAILQ_HEAD_INITIALIZER(jobs.running),
    .finished.list = TAILQ_HEAD_INITIALIZER(jobs.finished.list),
    .never_started.list = TAILQ_HEAD_INITIALIZER(jobs.never_started.list),
    .unread.list = TAILQ_HEAD_INITIALIZER(jobs.unread.list),
};

static void tell(const struct job *job, enum job_event event)
{
    struct job_watcher *next = NULL;
    for (struct job_watcher *each = TAILQ_FIRST(&job->watchers); each != NULL; each = next) {
        next = TAILQ_NEXT(each, link);
        each->on_event(each, event);
    }
}

static void on_started(struct work_observer *observer)
{
    struct job *const job = CONTAINER_OF(observer, struct job, observer);
    job->started = true;
    tell(job, JOB_STARTED);
}

static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    (void)stream;
    (void)data;
    tell(CONTAINER_OF(observer, struct job, observer), JOB_OUTPUT);
}

void job_hold(struct job *job)
{
    job->holds++;
}

void job_release(struct job *job)
{
    if (--job->holds == 0) {
        work_release(job->work);
        free(job);
    }
}

/* Returns the job that this one pushes out of the list, or NULL. */
static struct job *keep(struct kept_jobs *kept, struct job *job)
{
    TAILQ_INSERT_TAIL(&kept->list, job, link);
    if (kept->count < JOBS_FINISHED_KEPT) {
        kept->count++;
        return NULL;
    }
    struct job *const oldest = TAILQ_FIRST(&kept->list);
    TAILQ_REMOVE(&kept->list, oldest, link);
    return oldest;
}

static void on_settled(struct work_observer *observer)
{
    struct job *const job = CONTAINER_OF(observer, struct job, observer);
    TAILQ_REMOVE(&jobs.running, job, link);
    job->ended_at = timestamp_now();
    job->ended_as = ++jobs.settled_count;
    tell(job, JOB_SETTLED);
    if (work_was_refused(job->work)) {
        job_release(job);
        return;
    }
    struct job *evicted = keep(job->started ? &jobs.finished : &jobs.never_started, job);
    if (evicted != NULL && evicted->started && !evicted->was_read) {
        evicted = keep(&jobs.unread, evicted);
    }
    if (evicted != NULL) {
        job_release(evicted);
    }
}

struct job *job_create(struct work *work)
{
    work->is_job = true;
    if (jobs.mark[0] == '\0') {
        memcpy(jobs.mark, secret_make("job_").text, MARK_LENGTH);
    }
    struct job *const job = memory_zeroed(sizeof *job);
    job->serial = ++jobs.last_serial;
    char *const prefix = text_format("%s_%" PRIu64 "_", jobs.mark, job->serial);
    job->id = work->job_id = secret_make(prefix);
    job->started_at = timestamp_now();
    free(prefix);
    job->work = work;
    job->holds = 1;
    job->observer = (struct work_observer){on_started, on_output, on_settled};
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        work->captures[stream] =
            (struct capture){.head_limit = HEAD_BYTES, .tail_limit = TAIL_BYTES};
    }
    TAILQ_INIT(&job->watchers);
    TAILQ_INSERT_TAIL(&jobs.running, job, link);
    return job;
}

void job_start(struct job *job, const char *token)
{
    work_start(job->work, token, &job->observer);
}

void job_watch(struct job *job, struct job_watcher *watcher)
{
    TAILQ_INSERT_TAIL(&job->watchers, watcher, link);
}

void job_unwatch(struct job *job, struct job_watcher *watcher)
{
    TAILQ_REMOVE(&job->watchers, watcher, link);
}

static struct job *find_serial(const struct job_list *list, uint64_t serial)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, list, link) {
        if (job->serial == serial) {
            break;
        }
    }
    return job;
}

static bool read_serial(const char *id, uint64_t *serial)
{
    if (!text_starts_with(id, "job_") || strlen(id) <= MARK_LENGTH || id[MARK_LENGTH] != '_') {
        return false;
    }
    const char *rest = id + MARK_LENGTH + 1;
    return text_read_number(&rest, serial) && rest[0] == '_' && strlen(rest) == SECRET_DIGITS + 1;
}

struct job *job_find(const char *id, struct result *failure)
{
    uint64_t serial = 0;
    const bool shaped = read_serial(id, &serial);
    struct job *job = find_serial(&jobs.running, serial);
    job = job != NULL ? job : find_serial(&jobs.finished.list, serial);
    job = job != NULL ? job : find_serial(&jobs.never_started.list, serial);
    job = job != NULL ? job : find_serial(&jobs.unread.list, serial);
    if (job != NULL && secret_matches(&job->id, id)) {
        return job;
    }
    if (shaped && strncmp(id, jobs.mark, MARK_LENGTH) != 0) {
        *failure = result_error("stale_instance",
                                "this job is from before the server restarted, or from another "
                                "server, and its outcome is unknown. It may have done all, part or "
                                "none of its work; check its effects before you repeat it");
    } else if (shaped && job == NULL && serial > 0 && serial <= jobs.last_serial) {
        *failure = result_error("expired",
                                "this job has ended, and at least %d others have since, so its "
                                "result is gone; start it again only if it is safe to repeat",
                                JOBS_FINISHED_KEPT);
    } else {
        *failure = result_error("not_found", "no job has this id; copy job_id exactly as "
                                             "start_process gave it, or find it with ping");
    }
    return NULL;
}

struct job *job_first_running(void)
{
    return TAILQ_FIRST(&jobs.running);
}

size_t job_collect_ended(const struct job *ended[JOBS_ENDED_MAX])
{
    const struct kept_jobs *const kinds[] = {&jobs.finished, &jobs.never_started, &jobs.unread};
    size_t count = 0;
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        const struct job *job = NULL;
        TAILQ_FOREACH (job, &kinds[index]->list, link) {
            ended[count++] = job;
        }
    }
    return count;
}
