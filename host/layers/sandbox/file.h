/* What one sandbox.json says, before anything is decided about who may say it. */
#ifndef HOST_LAYERS_SANDBOX_FILE_H
#define HOST_LAYERS_SANDBOX_FILE_H

#include "host/layers/sandbox/reload.h"
#include "host/layers/sandbox/section.h"

enum { FILE_WORKSPACES_MAX = 1024 };

struct sandbox_file {
    struct reload_value value;
    char *path;
    bool enabled;
    bool mentions_mcp;
    bool mcp_sandboxing;
    bool run_if_unavailable;
    char *bubblewrap;
    struct upstream upstream;
    struct section top;
    struct section *workspaces;
    size_t workspace_count;
    struct strings warnings;
};

/* As struct reload_format wants it. Blocks, to find the roots that `workspaces` names. */
struct reload_value *sandbox_file_parse(struct document *document);

#endif
