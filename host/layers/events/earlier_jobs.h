/* Finds in the event log the last jobs of servers that have ended, so that `ping` can list them. */
#ifndef HOST_LAYERS_EVENTS_EARLIER_JOBS_H
#define HOST_LAYERS_EVENTS_EARLIER_JOBS_H

#include <jansson.h>

/* A new array for job_list_set_earlier, latest first, of jobs in roots that this server allows. It
 * blocks. */
json_t *earlier_jobs_read(void);

#endif
