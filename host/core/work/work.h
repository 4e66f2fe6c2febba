/* The one path by which a process starts: fence, slot, layers, launch, settle. */
#ifndef HOST_CORE_WORK_WORK_H
#define HOST_CORE_WORK_WORK_H

#include "host/base/config/job_limits.h"
#include "host/core/work/result.h"
#include "host/core/work/workspace.h"
#include "runtime/execution/capture.h"
#include "runtime/execution/execution.h"

#include <sys/queue.h>

struct work;

/* Embedded in the work's owner. Each of these can be called before work_start returns. */
struct work_observer {
    /* Optional. The main process runs. */
    void (*on_started)(struct work_observer *observer);
    /* Optional. The bytes are already in the capture. */
    void (*on_output)(struct work_observer *observer, enum stream stream, struct bytes data);
    /* Once, and last. The work was refused, or has an ending. */
    void (*on_settled)(struct work_observer *observer);
};

/* What a layer keeps for one work, embedded in the layer's own struct. */
struct attachment {
    /* Optional. Adds fields and lines to a result. A job is described at each poll. */
    void (*describe)(const struct attachment *attachment, struct result *result);
    /* Optional. Sees all output, before the work's owner does. */
    void (*on_output)(struct attachment *attachment, enum stream stream, struct bytes data);
    /* Optional. The tree is gone and `ending` is set, but the work has not settled. Calls
     * work_examined once, now or after a bounded wait. */
    void (*examine)(struct attachment *attachment);
    /* Optional. Nothing of the work runs any more, or it never started. */
    void (*on_gone)(struct attachment *attachment);
    /* After that, when the work is freed, which for a job can be much later. Without this function
     * the attachment is passed to free(), so it must come first in its struct. */
    void (*release)(struct attachment *attachment);
    struct attachment *next;
};

enum work_purpose {
    WORK_FOR_CLIENT, /* Also what the command line runs in a client's place. */
    /* A granted host tool. Its caller holds the slot, and bounds how many there are. */
    WORK_FOR_HOST_TOOL,
};

enum work_state {
    WORK_NEW,
    WORK_ADMITTING, /* A layer has it. */
    WORK_RUNNING,
    WORK_STUCK, /* Settled as ENDING_CLEANUP_INCOMPLETE, and it still holds its slot. */
    WORK_REFUSED,
    WORK_ENDED,
};

struct work {
    /* The owner sets these before work_start, and a layer may change them. */
    const char *tool; /* The tool or command that asked; a literal. It is only ever shown. */
    enum work_purpose purpose;
    bool is_job;              /* It outlives the request that started it; job_create sets this. */
    struct secret job_id;     /* job_create sets this too. */
    char *label;              /* A client's name for a job, or NULL. */
    struct origin origin;     /* work_create sets this. */
    bool may_call_host_tools; /* In a sandbox, it gets the shims of the granted host tools. */
    bool is_shell_line;       /* The arguments are bash, -c and a client's line. */
    bool is_own_helper;       /* It is Sonbal's own program, which runs outside the sandbox. */
    bool is_search;           /* It is Sonbal's own command, which only reads. */
    bool output_id_was_shown; /* The owner sets this later, if a result had `output_id`. */
    struct task_options options;
    struct strings arguments;
    struct strings edited_paths; /* For a list of edits, the path of each; otherwise empty. */
    struct strings environment;  /* Starts as the configured one. */
    char *cwd;                   /* NULL for the root. */
    struct buffer input;
    struct keeper_route *route; /* These two are as in struct task. */
    const struct task_streams *streams;
    const int *cgroup;                     /* As in struct task. */
    struct size_limits project_limits;     /* These can only lower job_limits. */
    struct capture captures[STREAM_COUNT]; /* With no limits set, nothing is kept. */

    /* A layer sets these, for the owner and the other layers to read. */
    bool sandboxed;
    size_t refused_edit;   /* From 1, the one of `edited_paths` that it refused; or 0. */
    const char *output_id; /* What read_output calls its whole output, or NULL if none is kept. */
    json_t *masked_arguments; /* `arguments` without credentials, or NULL. The work owns it. */
    const struct strings *denied_targets; /* Each host:port that it was refused so far, or NULL. */
    /* Words FILE_AGAINST_RULES and FILE_TOO_LARGE, for the layer whose rules the file helper
     * applied. */
    struct result (*explain_file_refusal)(const struct work *work,
                                          const struct file_answer *answer);

    /* The rest is only read outside work.c. */
    uint64_t serial;
    enum work_state state;
    struct workspace *workspace; /* From the fence until the tree is gone; otherwise NULL. */
    char *root;                  /* Its path, which stays; NULL if the token names none. */
    const char *refusal;         /* The status, in WORK_REFUSED. */
    char *message;               /* With it, the cause and the next step. */
    struct ending ending;        /* In WORK_STUCK and WORK_ENDED. */
    bool cancelled;
    bool cancelled_by_shutdown;
    size_t input_bytes; /* The size of `input` at work_start. */

    TAILQ_ENTRY(work) link;
    struct work_observer *observer; /* NULL once it is released. */
    struct execution_observer execution_observer;
    struct execution *execution;
    struct attachment *attachments;
    size_t next_layer;
    struct attachment *next_examiner;
    bool settled;
    bool settling; /* The layers have yet to see it, so a release must wait. */
};

struct work *work_create(const char *tool);

/* A serial number that no work has or will have. It is never 0. */
uint64_t work_next_serial(void);

/* Starts work for the holder of `token`, which may be NULL; see workspace_of_token. */
void work_start(struct work *work, const char *token, struct work_observer *observer);

/* Starts work that needs no token, because the operator or a layer asked for it. */
void work_start_in(struct work *work, struct workspace *workspace, struct work_observer *observer);

/* Begins to end it, unless it has settled. Nothing is called back before this returns. */
void work_cancel(struct work *work);

/* See execution_pause_output. It does nothing unless the work runs. */
void work_pause_output(struct work *work, bool paused);

/* The owner is done with work that has settled or never started. */
void work_release(struct work *work);

/* For the layer that has the work: passes it to the next, or refuses it. `status` is a literal. */
void work_continue(struct work *work);
void work_refuse(struct work *work, const char *status, const char *format, ...) PRINTF_LIKE(3, 4);
void work_attach(struct work *work, struct attachment *attachment);
void work_examined(struct work *work);

/* Whether it is a search, or a file operation that changes nothing. */
bool work_only_reads(const struct work *work);

/* Whether settled work was turned away, here or by its keeper, before anything ran. */
bool work_was_refused(const struct work *work);

/* Adds what the layers have to say about it. */
void work_describe(const struct work *work, struct result *result);

unsigned work_slots_used(void);

/* All work between the fence and the end of its tree, oldest first; follow `link`. */
struct work *work_first_live(void);

/* For a shutdown: cancels all work, refuses any more, and calls `idle` once none is live. */
void work_stop_all(void (*idle)(void));

/* When that takes too long: settles whatever is left, as stuck. */
void work_give_up_all(void);

#endif
