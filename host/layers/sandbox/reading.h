/* One reading of one policy file, on a worker thread. */
#ifndef HOST_LAYERS_SANDBOX_READING_H
#define HOST_LAYERS_SANDBOX_READING_H

#include "host/layers/sandbox/reload.h"

/* The thread uses the file's path and format, which never change, and nothing else of it. */
struct reading {
    struct reload_file *file;
    uint64_t version; /* The file's, when this began. */
    bool had_value;
    /* These three start as copies of the file's. */
    struct buffer text;
    bool has_text;
    struct trusted_copy trusted;

    struct stamps stamps;
    bool unchanged;
    struct reload_value *value;
    char *problem;
    bool found_folder; /* A project's .sonbal is there, so `unverified` is up to date. */
    struct unverified unverified;
    uid_t owner;
    uid_t project_owner;
};

void reading_perform(struct reading *reading);

#endif
