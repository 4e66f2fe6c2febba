/* The control socket's requests about jobs. Each returns a new object. */
#ifndef HOST_LAYERS_CONTROL_JOBS_H
#define HOST_LAYERS_CONTROL_JOBS_H

#include <jansson.h>

/* An array as job_list gives it, with each job's CPU time and memory. */
json_t *control_list_jobs(void);

json_t *control_answer_output(const json_t *request);
json_t *control_answer_stop(const json_t *request);

#endif
