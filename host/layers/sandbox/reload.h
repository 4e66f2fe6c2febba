/* Policy files that are read again while the server runs. A file that turns bad, or goes missing,
 * keeps its last good value. */
#ifndef HOST_LAYERS_SANDBOX_RELOAD_H
#define HOST_LAYERS_SANDBOX_RELOAD_H

#include "host/base/config/document.h"
#include "host/layers/sandbox/trusted_copy.h"
#include "runtime/system/stamps.h"

#include <sys/queue.h>

/* Embedded in what a file is parsed into. */
struct reload_value {
    void (*release)(struct reload_value *value);
};

struct reload_format {
    /* On a worker thread. Gives NULL after recording a fault in the document. */
    struct reload_value *(*parse)(struct document *document);
    /* The file is ROOT/.sonbal/NAME, and neither it nor that folder may be a symbolic link. */
    bool is_project;
};

/* What is in a project's file while its trusted copy stands in for it; see trusted_copy.h. */
struct unverified {
    struct buffer text;
    struct reload_value
        *value;    /* NULL unless it is valid and differs. It may be used to tighten. */
    char *warning; /* NULL unless it differs. */
};

struct reload_file {
    char *path;
    struct reload_value *value; /* NULL if it was never good. Valid until the loop next runs. */
    char *problem;              /* Why it is not good now; NULL also if it has never been there. */
    struct unverified unverified;
    uid_t owner;         /* Of what is at the path now. */
    uid_t value_owner;   /* Of the file that gave the value. */
    uid_t project_owner; /* Of the folder that holds a project's .sonbal. */
    uint64_t version;    /* Grows when any of those changes. */

    LIST_ENTRY(reload_file) link;
    const struct reload_format *format;
    struct buffer text; /* What was last read, if `has_text`. */
    bool has_text;
    struct trusted_copy trusted;
    struct stamps stamps; /* Of all that the last reading depended on. */
    uint64_t turn;
    unsigned users;
};

/* Reads nothing yet. All who open one path share one file. */
struct reload_file *reload_open(const char *path, const struct reload_format *format);
void reload_close(struct reload_file *file);

/* Whether a file's owner may set policy for a project: root, this user, or the project's owner. */
bool reload_owner_counts(uid_t owner, uid_t project_owner);

/* For the command line. Blocks. */
void reload_read_now(struct reload_file *file);

/* Embedded in whatever waits for reload_read. */
struct reload_reader {
    /* `complete` is false if the disk did not answer in time. */
    void (*on_read)(struct reload_reader *reader, bool complete);
};

/* Reads the files off the loop, and logs each new problem. If none has changed, it calls back
 * before it returns. Returns false, and calls nothing, if too many reads are under way. */
bool reload_read(struct reload_file *const *list, size_t count, struct reload_reader *reader);

#endif
