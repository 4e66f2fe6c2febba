/* The server's end of sonbal-recorder, the process that takes checkpoints (helpers/history).
 *
 * They exchange lines of JSON over a socket. A message to the recorder has any of:
 *
 *   project      The project, as in project.h. It comes first, and again when its rules change.
 *   begin        Work that is about to start, with its `id`; see helpers/history/running.h.
 *   end          The id of work that has ended, with `brief` for a job that ran only for a moment.
 *   look         Take a checkpoint before noting the rest, and answer by `deadline_ms`.
 *
 * Answers come in order, with `answer`, `lost` and perhaps `problem`. Each line from the recorder
 * has `quiet`, which says that it knows of nothing to record. The two processes share the kernel's
 * queue of file changes, and the recorder withdraws `quiet` before it reads from that. So while it
 * is quiet and the queue is empty nothing has changed, and work need not wait for it. */
#ifndef HOST_LAYERS_HISTORY_RECORDER_H
#define HOST_LAYERS_HISTORY_RECORDER_H

#include <jansson.h>
#include <stdbool.h>

struct recorder_observer {
    /* The answer to the oldest message with `look` that had none. */
    void (*on_answer)(const json_t *answer);
    /* The recorder has gone, and nothing more will be answered. */
    void (*on_lost)(void);
};

/* Starts one, and sends it the project, whose reference it takes, without `look`. Returns false and
 * sets errno. The observer must stay. */
bool recorder_start(const struct recorder_observer *observer, json_t *project);

bool recorder_is_running(void);

/* Whether no file has changed since the last checkpoint, and no other process records. */
bool recorder_is_quiet(void);

/* Takes the reference. Nothing is called back before this returns. */
void recorder_send(json_t *message);

/* Lets the recorder finish, and waits a short while for that. Blocks. */
void recorder_stop(void);

#endif
