/* A job's standard input that stays open, so that a client can write to it bit by bit. */
#ifndef HOST_LAYERS_OUTPUT_JOB_INPUT_H
#define HOST_LAYERS_OUTPUT_JOB_INPUT_H

#include "host/core/work/work.h"

struct job_input;

/* Gives work that has not started such an input, which begins with the work's `input` and is freed
 * with the work. Returns false and sets errno. */
bool job_input_attach(struct work *work);

/* The input of a job's work, or NULL if it has none that stays open. */
struct job_input *job_input_of(const struct work *work);

/* Whether neither side has closed it. Call it only once the job has started. */
bool job_input_is_open(struct job_input *input);

/* Adds text, which is written as the job reads. With `close`, the input ends after it. */
void job_input_send(struct job_input *input, struct bytes text, bool close);

/* How many bytes the pipe has had no room for yet. */
size_t job_input_queued(const struct job_input *input);

/* How many bytes the job has yet to read, or 0 once the input has ended. */
uint64_t job_input_unread(const struct job_input *input);

#endif
