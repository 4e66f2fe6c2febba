#include "host/core/work/job_list.h"

#include "host/base/json/value.h"
#include "host/base/text/timestamp.h"
#include "host/core/work/ending.h"
#include "runtime/base/text.h"

#include <stdlib.h>

json_t *job_list_shorten(const json_t *arguments, size_t limit, bool *cut)
{
    json_t *const shorter = json_array();
    size_t used = 0;
    *cut = false;
    for (size_t index = 0; index < json_array_size(arguments) && !*cut; index++) {
        const char *const text = value_text(json_array_get(arguments, index));
        const struct bytes word = bytes_of_text(text != NULL ? text : "");
        const size_t kept = text_cut_before(word, size_min(word.length, limit - used));
        json_array_append_new(shorter, json_stringn(word.data, kept));
        used += kept + 1;
        *cut = kept < word.length || (used >= limit && index + 1 < json_array_size(arguments));
    }
    return shorter;
}

static void add_ending(json_t *entry, const struct job *job)
{
    static const char *const kept[] = {"status", "exit_code", "signal", "limit_exceeded"};
    struct result ending = ending_result(job->work);
    for (size_t index = 0; index < COUNT_OF(kept); index++) {
        json_object_set(entry, kept[index], json_object_get(ending.fields, kept[index]));
    }
    json_object_set_new(entry, "ended", json_string(timestamp_format(job->ended_at).text));
    result_free(&ending);
}

json_t *job_list_identify(const struct job *job, size_t argv_bytes)
{
    const struct work *const work = job->work;
    /* Until a layer has masked the arguments, only the program is shown. */
    bool cut = work->arguments.count > 1;
    json_t *const argv = work->masked_arguments != NULL
                             ? job_list_shorten(work->masked_arguments, argv_bytes, &cut)
                             : json_pack("[o*]", value_of_text(work->arguments.items[0]));
    return json_pack("{s:s,s:o*,s:o,s:o*}", "job_id", job->id.text, "label",
                     value_of_text(work->label), "argv", argv, "truncated",
                     cut ? json_true() : NULL);
}

static json_t *describe(const struct job *job, size_t argv_bytes)
{
    const struct work *const work = job->work;
    json_t *const entry = job_list_identify(job, argv_bytes);
    json_object_update_new(entry,
                           json_pack("{s:o*,s:s,s:s}", "root", value_of_text(work->root), "status",
                                     "running", "started", timestamp_format(job->started_at).text));
    if (work->settled) {
        add_ending(entry, job);
    }
    return entry;
}

static int latest_first(const void *first, const void *second)
{
    const uint64_t one = (*(const struct job *const *)first)->ended_as;
    const uint64_t other = (*(const struct job *const *)second)->ended_as;
    return (one < other) - (one > other);
}

json_t *job_list(size_t argv_bytes)
{
    json_t *const list = json_array();
    for (const struct job *job = job_first_running(); job != NULL; job = TAILQ_NEXT(job, link)) {
        json_array_append_new(list, describe(job, argv_bytes));
    }
    const struct job *ended[JOBS_ENDED_MAX];
    const size_t count = job_collect_ended(ended);
    qsort((void *)ended, count, sizeof(const struct job *), latest_first);
    for (size_t index = 0; index < count; index++) {
        json_array_append_new(list, describe(ended[index], argv_bytes));
    }
    return list;
}

static json_t *(*read_earlier)(void);
static json_t *earlier;

void job_list_set_earlier(json_t *(*read)(void))
{
    read_earlier = read;
}

void job_list_load_earlier(void)
{
    if (earlier == NULL && read_earlier != NULL) {
        earlier = read_earlier();
    }
}

json_t *job_list_earlier(size_t argv_bytes)
{
    json_t *const list = json_array();
    job_list_load_earlier();
    for (size_t index = 0; index < json_array_size(earlier); index++) {
        json_t *const entry = json_copy(json_array_get(earlier, index));
        bool cut = false;
        json_object_set_new(entry, "argv",
                            job_list_shorten(json_object_get(entry, "argv"), argv_bytes, &cut));
        json_object_set_new(entry, "truncated", cut ? json_true() : NULL);
        json_array_append_new(list, entry);
    }
    return list;
}

char *job_list_word_ending(const json_t *entry, const char *time)
{
    const json_t *const code = json_object_get(entry, "exit_code");
    const char *const signal = value_member(entry, "signal", NULL);
    if (code != NULL) {
        return text_format("exited with code %d at %s", (int)json_integer_value(code), time);
    }
    if (signal != NULL) {
        return text_format("was ended by %s at %s", signal, time);
    }
    return value_member_is(entry, "cause", "shutdown")
               ? text_format("was cancelled unfinished by the server's shutdown at %s", time)
               : text_format("ended as %s at %s", value_member(entry, "status", "?"), time);
}
