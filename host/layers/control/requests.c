/* What a server answers on its control socket. */
#include "host/base/json/value.h"
#include "host/base/text/timestamp.h"
#include "host/core/connectors/state.h"
#include "host/layers/approvals/approval.h"
#include "host/layers/control/control.h"
#include "host/layers/control/jobs.h"
#include "host/layers/events/events.h"
#include "host/layers/sandbox/sandbox.h"

#include <unistd.h>

static int64_t started_at;

void control_note_start(void)
{
    started_at = timestamp_now();
}

static json_t *list_ports(const char *root)
{
    const struct port_list ports = sandbox_published_ports(root);
    json_t *const list = json_array();
    for (size_t index = 0; index < ports.count; index++) {
        json_array_append_new(list, json_integer(ports.items[index]));
    }
    return list;
}

static json_t *list_workspaces(void)
{
    json_t *const list = json_array();
    for (size_t index = 0; workspace_at(index) != NULL; index++) {
        const struct workspace *const workspace = workspace_at(index);
        json_t *const entry = json_pack("{s:o,s:o}", "root", value_of_text(workspace->root.path),
                                        "ports", list_ports(workspace->root.path));
        origin_describe(&workspace->holder, entry);
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *answer_status(const json_t *request)
{
    (void)request;
    json_t *const connectors = json_array();
    for (const struct connector *each = connector_latest(); each != NULL; each = each->previous) {
        json_array_insert_new(connectors, 0, state_describe(each));
    }
    return json_pack("{s:i,s:s,s:s,s:o*,s:o*,s:o,s:o,s:o}", "pid", (int)getpid(), "version",
                     SONBAL_VERSION, "started", timestamp_format(started_at).text, "root",
                     value_of_text(workspace_locked_root()), "agent", value_of_text(events_agent()),
                     "connectors", connectors, "jobs", control_list_jobs(), "workspaces",
                     list_workspaces());
}

static json_t *answer_reloading(const json_t *request)
{
    (void)request;
    return json_pack("{s:b}", "reloading", sandbox_is_reloading() || approvals_are_rechecking());
}

static json_t *answer_reload(const json_t *request)
{
    sandbox_reload();
    approvals_recheck();
    return answer_reloading(request);
}

static const struct {
    const char *name;
    json_t *(*answer)(const json_t *request);
} requests[] = {
    {"status", answer_status}, {"output", control_answer_output}, {"stop", control_answer_stop},
    {"reload", answer_reload}, {"reloading", answer_reloading},
};

json_t *control_answer(const json_t *request)
{
    json_t *const reply = json_pack("{s:i}", "v", CONTROL_VERSION);
    for (size_t index = 0; index < COUNT_OF(requests); index++) {
        if (value_member_is(request, "request", requests[index].name)) {
            json_object_update_new(reply, requests[index].answer(request));
            return reply;
        }
    }
    json_object_set_new(reply, "error",
                        json_string("this is no known request; send a line such as "
                                    "{\"request\": \"status\"}"));
    return reply;
}
