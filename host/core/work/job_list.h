/* Describes the server's jobs, for a client that has lost their ids and for `sonbal status`. */
#ifndef HOST_CORE_WORK_JOB_LIST_H
#define HOST_CORE_WORK_JOB_LIST_H

#include "host/core/work/job.h"

/* How much of a command tells which job it is. */
enum { JOB_LIST_ARGV_BYTES = 1024 };

/* A new array of the running jobs, oldest first, and then the kept ones that have ended, latest
 * first. Each has at most `argv_bytes` of its command, with credentials masked. */
json_t *job_list(size_t argv_bytes);

/* A new object with the members of such an entry that tell which job it is: `job_id`, `label`,
 * `argv` and `truncated`. */
json_t *job_list_identify(const struct job *job, size_t argv_bytes);

/* Names the function that gives the jobs of servers that have ended, as an array in the form of
 * job_list's entries. It may block. It is called once: by job_list_load_earlier, or when they are
 * first listed. */
void job_list_set_earlier(json_t *(*read)(void));
void job_list_load_earlier(void);

/* A new array of those, each with at most `argv_bytes` of its command. */
json_t *job_list_earlier(size_t argv_bytes);

/* A new array with the first `limit` bytes of the array of strings `arguments`. Sets `cut` to
 * whether anything was left out. */
json_t *job_list_shorten(const json_t *arguments, size_t limit, bool *cut);

/* Words the ending in an entry of that list, or in an event, as "exited with code 3 at TIME". The
 * caller frees the text. */
char *job_list_word_ending(const json_t *entry, const char *time);

#endif
