#include "host/cli/service/overview.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/columns.h"
#include "host/layers/control/control.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum tunnel { TUNNEL_NONE, TUNNEL_CONNECTED, TUNNEL_DOWN, TUNNEL_STOPPED, TUNNEL_UNKNOWN };

/* The exit statuses are those of an init script's `status`. */
static const struct {
    const char *name;
    int exit_status;
    const char *sentence;
} tunnels[] = {
    [TUNNEL_NONE] = {"none", 0, NULL},
    [TUNNEL_CONNECTED] = {"connected", 0, "The tunnel is connected."},
    [TUNNEL_DOWN] = {"down", 3, "The tunnel is down."},
    [TUNNEL_STOPPED] = {"stopped", 3,
                        "The tunnel is down: openai.json names one, but no server answers for it."},
    [TUNNEL_UNKNOWN] = {"unknown", 4, "The tunnel's state is unknown."},
};

static void collect(const char *state, json_t *servers, json_t *closed)
{
    if (control_query_all(state, servers)) {
        return;
    }
    if (errno != EACCES) {
        log_warning("%s/servers: cannot tell which servers run: %s; try again", state,
                    strerror(errno));
    }
    json_array_append_new(closed, value_of_text(state));
}

static bool is_on_stdio_alone(const json_t *server)
{
    const json_t *const connectors = json_object_get(server, "connectors");
    return json_array_size(connectors) == 1 &&
           value_member_is(json_array_get(connectors, 0), "name", "stdio");
}

/* The packages install an openai.json with an empty id. A service's may be closed to this user. */
static bool tunnel_is_configured(void)
{
    char *const path = folders_config_file("openai");
    struct document document;
    const bool configured = document_load(&document, path)
                                ? value_member(document.root, "tunnel_id", "")[0] != '\0'
                                : !io_is_missing(path);
    document_free(&document);
    free(path);
    return configured;
}

static enum tunnel judge_tunnel(const json_t *servers, const json_t *closed)
{
    enum tunnel tunnel = TUNNEL_NONE;
    for (size_t index = 0; index < json_array_size(servers); index++) {
        const json_t *const list = json_object_get(json_array_get(servers, index), "connectors");
        for (size_t each = 0; each < json_array_size(list); each++) {
            const json_t *const connector = json_array_get(list, each);
            if (value_member_is(connector, "name", "openai") && tunnel != TUNNEL_DOWN) {
                tunnel =
                    value_member_is(connector, "state", "ready") ? TUNNEL_CONNECTED : TUNNEL_DOWN;
            }
        }
    }
    if (tunnel != TUNNEL_NONE || !tunnel_is_configured()) {
        return tunnel;
    }
    return json_array_size(closed) > 0 ? TUNNEL_UNKNOWN : TUNNEL_STOPPED;
}

int overview_describe(json_t *status, json_t *answers)
{
    json_t *const servers = json_array();
    json_t *const closed = json_array();
    collect(folders()->state, servers, closed);
    json_array_extend(answers, servers);
    for (const char *const *state = system_service_state_dirs; *state != NULL; state++) {
        if (strcmp(*state, folders()->state) != 0) {
            collect(*state, servers, closed);
        }
    }
    for (size_t index = json_array_size(servers); index-- > 0;) {
        if (is_on_stdio_alone(json_array_get(servers, index))) {
            json_array_remove(servers, index);
        }
    }
    const enum tunnel tunnel = judge_tunnel(servers, closed);
    json_object_set_new(status, "services", servers);
    json_object_set_new(status, "closed_folders", closed);
    json_object_set_new(status, "tunnel", json_string(tunnels[tunnel].name));
    return tunnels[tunnel].exit_status;
}

static void add_connector(struct table *table, const json_t *connector)
{
    const char *const client = value_member(connector, "client", NULL);
    const char *const peer = value_member(connector, "peer", NULL);
    const bool ready = value_member_is(connector, "state", "ready");
    table_add(table,
              (struct row){{
                  {table_format(table, "  %s", value_member(connector, "name", "?")), TONE_STRONG},
                  {value_member(connector, "state", "?"), ready ? TONE_GOOD : TONE_BAD},
                  {value_member(connector, "detail", NULL), TONE_PLAIN},
              }});
    if (client != NULL || peer != NULL) {
        const char *const text =
            table_format(table, "last heard from %s%s%s", client != NULL ? client : "",
                         client != NULL && peer != NULL ? " at " : "", peer != NULL ? peer : "");
        table_add(table, (struct row){{[2] = {text, TONE_FAINT}}});
    }
}

static void print_server(const json_t *server)
{
    const char *const state = value_member(server, "state_dir", "?");
    const char *const problem = value_member(server, "problem", NULL);
    putchar('\n');
    if (problem != NULL) {
        terminal_say(TONE_BAD, "A server runs from %s, but %s.", state, problem);
        return;
    }
    const json_t *const jobs = json_object_get(server, "jobs");
    size_t running = 0;
    for (size_t index = 0; index < json_array_size(jobs); index++) {
        running += value_member_is(json_array_get(jobs, index), "status", "running");
    }
    const char *const root = value_member(server, "root", NULL);
    terminal_say(TONE_PLAIN, "%s %lld%s%s, started %s, with %zu running job(s)",
                 strcmp(state, folders()->state) == 0 ? "Server" : "Packaged service",
                 (long long)json_integer_value(json_object_get(server, "pid")),
                 root != NULL ? " for " : "", root != NULL ? root : "",
                 value_member(server, "started", "?"), running);
    struct table table = {0};
    const json_t *const connectors = json_object_get(server, "connectors");
    for (size_t index = 0; index < json_array_size(connectors); index++) {
        add_connector(&table, json_array_get(connectors, index));
    }
    table_print(&table);
}

void overview_print(const json_t *status)
{
    const json_t *const servers = json_object_get(status, "services");
    for (size_t index = 0; index < json_array_size(servers); index++) {
        print_server(json_array_get(servers, index));
    }
    const json_t *const closed = json_object_get(status, "closed_folders");
    for (size_t index = 0; index < json_array_size(closed); index++) {
        putchar('\n');
        terminal_say(TONE_WARNING, "A service in %s cannot be seen; run `sudo sonbal status`.",
                     json_string_value(json_array_get(closed, index)));
    }
    for (size_t index = 0; index < COUNT_OF(tunnels); index++) {
        if (value_member_is(status, "tunnel", tunnels[index].name) &&
            tunnels[index].sentence != NULL) {
            putchar('\n');
            terminal_say(index == TUNNEL_CONNECTED ? TONE_GOOD : TONE_BAD, "%s",
                         tunnels[index].sentence);
        }
    }
}
