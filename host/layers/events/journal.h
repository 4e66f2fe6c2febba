/* The event log's files. The functions block. */
#ifndef HOST_LAYERS_EVENTS_JOURNAL_H
#define HOST_LAYERS_EVENTS_JOURNAL_H

#include "runtime/base/buffer.h"

#include <jansson.h>

enum { JOURNAL_BYTES_MAX = 16 * 1024 * 1024, JOURNAL_OLDER_FILES = 3 };

/* The path of the current file (age 0) or an older one. The caller frees it. */
char *journal_path(unsigned age);

/* Appends whole lines, all or none, and first rotates a file that they would overfill. Returns
 * false and sets errno. */
bool journal_append(struct bytes lines);

/* Whether an event that has a `job_id` is that job's start or ending. */
bool journal_starts_or_ends_job(const json_t *event);

/* A new reference to the latest such event of a job, or NULL. */
json_t *journal_find_job(const char *id);

#endif
