/* Compares what a failed command mentioned inside its sandbox with the same thing outside. Each
 * finding is a difference that was seen, so a failure that would be the same outside has none. */
#ifndef HOST_LAYERS_SANDBOX_FINDINGS_H
#define HOST_LAYERS_SANDBOX_FINDINGS_H

#include "host/layers/sandbox/access.h"
#include "host/layers/sandbox/mentions.h"

enum { FINDINGS_MAX = 4 };

enum finding_kind {
    FINDING_ABSENT,     /* It exists outside only. */
    FINDING_REPOSITORY, /* The same, for a git repository. */
    FINDING_WITHHELD,  /* It is absent inside, and no rule can open it. Outside is not looked at. */
    FINDING_HIDDEN,    /* Something else stands in its place. */
    FINDING_READ_ONLY, /* It can be written outside only, and is not in the workspace. */
    FINDING_PROTECTED, /* The same, in the workspace. */
    FINDING_PINNED,    /* A folder of the workspace that is a mount point. */
    FINDING_OTHER_MOUNT, /* A path of the workspace that is on another mount than its top. */
    FINDING_HISTORY_GONE,
    FINDING_HOST_SOCKET, /* A Unix socket that can be seen, and on which the host listens. */
    FINDING_HOST_PORT,   /* A loopback port that refused inside, and on which the host listens. */
    FINDING_PROGRAM_ABSENT,   /* On the user's PATH, and absent inside. */
    FINDING_PROGRAM_OFF_PATH, /* On the user's PATH and visible inside, but not on the command's. */
    FINDING_SET_USER_ID,      /* A program that would gain privileges outside. */
    FINDING_SET_GROUP_ID, /* A folder with that bit, which root's commands cannot give a mode. */
};

struct finding {
    enum finding_kind kind;
    char *subject;        /* A path, or localhost:PORT. */
    struct access access; /* What would open it; its value is NULL if that is not a rule's job. */
    char *obstacle;       /* Why no rule can open it, or NULL. */
};

struct findings {
    /* The input. The paths are absolute. */
    int top; /* See runtime/sandbox/view.h. */
    char *root;
    char *cwd;
    char *own_path;        /* The command's PATH. */
    char *user_path;       /* The server's. */
    bool found_no_program; /* The launch failed for that reason, or the exit code was 127. */
    bool has_succeeded;
    struct mentions mentions;
    struct port_list closed_ports;

    struct finding items[FINDINGS_MAX];
    size_t count;
};

/* Blocks. */
void findings_gather(struct findings *findings);

/* Frees the input too, except for `top`. */
void findings_free(struct findings *findings);

#endif
