#include "host/core/connectors/state.h"

#include "host/base/config/notify.h"
#include "host/base/json/value.h"
#include "host/base/text/timestamp.h"
#include "host/core/connectors/dispatch.h"
#include "host/core/connectors/handles.h"
#include "host/core/connectors/misuse.h"
#include "host/core/work/layer.h"
#include "runtime/base/io.h"

#include <stdio.h>
#include <string.h>

/* A connector whose state flaps must not push the user's history out of the log. */
enum { EVENTS_PER_MINUTE = 30, MINUTE_MS = 60 * 1000 };

static const char *const names[] = {
    [SONBAL_STATE_READY] = "ready",
    [SONBAL_STATE_CONNECTING] = "connecting",
    [SONBAL_STATE_FAILING] = "failing",
};

/* A `kind` of NULL leaves that as it is. */
static void change(struct connector *connector, const enum sonbal_state *kind, const char *text)
{
    struct connector_state *const state = &connector->reported;
    notify_status(text);
    handles_lock();
    const bool differs = (kind != NULL && *kind != state->kind) ||
                         strncmp(state->detail, text, sizeof state->detail - 1) != 0;
    if (differs) {
        state->kind = kind != NULL ? *kind : state->kind;
        snprintf(state->detail, sizeof state->detail, "%s", text);
        state->since = timestamp_now();
        state->is_unannounced = true;
    }
    handles_unlock();
    if (differs && connector_is_live(connector)) {
        dispatch_wake();
    }
}

static void set_status(const struct sonbal_host *host, const char *text)
{
    if (text != NULL) {
        change(connector_of(host), NULL, text);
    } else {
        connector_breach(connector_of(host), SONBAL_INVALID, "set_status", "it needs text");
    }
}

static void set_state(const struct sonbal_host *host, enum sonbal_state state, const char *text)
{
    if (text != NULL && (unsigned)state < COUNT_OF(names)) {
        change(connector_of(host), &state, text);
    } else {
        connector_breach(connector_of(host), SONBAL_INVALID, "set_state",
                         "it needs a known state and text");
    }
}

void state_fill_table(struct sonbal_host *host)
{
    host->set_status = set_status;
    host->set_state = set_state;
}

json_t *state_describe(const struct connector *connector)
{
    const struct connector_state *const state = &connector->reported;
    handles_lock();
    json_t *const description =
        json_pack("{s:s,s:s,s:o*,s:o*}", "name", connector->library.descriptor.name, "state",
                  names[state->kind], "detail",
                  value_of_text(state->detail[0] != '\0' ? state->detail : NULL), "since",
                  state->since != 0 ? json_string(timestamp_format(state->since).text) : NULL);
    handles_unlock();
    origin_describe(&connector->latest, description);
    json_object_del(description, "connector");
    return description;
}

void state_announce(struct connector *connector)
{
    struct connector_state *const state = &connector->reported;
    if (!state->is_unannounced) {
        return;
    }
    if (io_now_ms() >= state->minute_ends_ms) {
        state->minute_ends_ms = io_now_ms() + MINUTE_MS;
        state->events = 0;
    }
    if (state->events < EVENTS_PER_MINUTE) {
        state->events++;
        handles_lock();
        state->is_unannounced = false;
        json_t *const fields =
            json_pack("{s:s,s:s,s:o}", "connector", connector->library.descriptor.name, "state",
                      names[state->kind], "detail", value_of_text(state->detail));
        handles_unlock();
        layers_announce("connector_state", workspace_locked_root(), fields);
    }
}
