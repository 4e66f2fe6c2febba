/* `host_tools` and `approvals` in sonbal.json. */
#ifndef HOST_BASE_CONFIG_OPTIONS_H
#define HOST_BASE_CONFIG_OPTIONS_H

#include "host/base/config/document.h"

struct host_tool_options {
    bool auto_approve;
    bool gh;
    bool gh_pr_checkout;
    int64_t approval_timeout_ms;
};

struct approval_options {
    bool via_client;
    bool notify;
};

/* Each returns false after recording a fault in the document. */
bool host_tool_options_read(struct document *document, struct host_tool_options *options);
bool approval_options_read(struct document *document, struct approval_options *options);

#endif
