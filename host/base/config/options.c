#include "host/base/config/options.h"

enum { APPROVAL_MS = 120 * 1000, APPROVAL_MS_MAX = 3600 * 1000 };

bool host_tool_options_read(struct document *document, struct host_tool_options *options)
{
    static const char *const keys[] = {"auto_approve", "gh", "gh_pr_checkout",
                                       "approval_timeout_ms", NULL};
    json_t *object = NULL;
    *options = (struct host_tool_options){
        .auto_approve = true,
        .gh = true,
        .approval_timeout_ms = APPROVAL_MS,
    };
    return document_object(document, document->root, "host_tools", &object) &&
           document_check_keys(document, object, keys) &&
           document_boolean(document, object, "auto_approve", &options->auto_approve) &&
           document_boolean(document, object, "gh", &options->gh) &&
           document_boolean(document, object, "gh_pr_checkout", &options->gh_pr_checkout) &&
           document_integer(document, object, "approval_timeout_ms", 1, APPROVAL_MS_MAX,
                            &options->approval_timeout_ms);
}

bool approval_options_read(struct document *document, struct approval_options *options)
{
    static const char *const keys[] = {"via_client", "notify", NULL};
    json_t *object = NULL;
    *options = (struct approval_options){.notify = true};
    return document_object(document, document->root, "approvals", &object) &&
           document_check_keys(document, object, keys) &&
           document_boolean(document, object, "via_client", &options->via_client) &&
           document_boolean(document, object, "notify", &options->notify);
}
