#include "host/core/connectors/connector.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/core/connectors/callback.h"
#include "host/core/connectors/client.h"
#include "host/core/connectors/credential.h"
#include "host/core/connectors/dispatch.h"
#include "host/core/connectors/host_api.h"
#include "host/core/connectors/misuse.h"
#include "host/core/connectors/state.h"
#include "host/core/connectors/watch.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

/* None is ever freed; see connector_finish. */
static struct connector *loaded;

static char *check_unique(const struct library *library)
{
    const char *const name = library->descriptor.name;
    for (const struct connector *each = loaded; each != NULL; each = each->previous) {
        if (strcmp(each->library.descriptor.name, name) == 0) {
            return text_format("%s: a connector named %s is loaded already; give each only once",
                               library->path, name);
        }
    }
    return NULL;
}

static char *load_config(struct connector *connector)
{
    char *const path = folders_config_file(connector->library.descriptor.name);
    const bool valid = document_load(&connector->config, path);
    free(path);
    return valid ? NULL : memory_copy_text(connector->config.problem);
}

struct connector *connector_load(const char *wanted, const struct connector_observer *observer,
                                 char **problem)
{
    connector_note_loop_thread();
    struct connector *const connector = memory_zeroed(sizeof *connector);
    *problem = library_open(&connector->library, wanted);
    *problem = *problem != NULL ? *problem : check_unique(&connector->library);
    *problem = *problem != NULL ? *problem : load_config(connector);
    if (*problem != NULL) {
        library_close(&connector->library);
        document_free(&connector->config);
        free(connector);
        return NULL;
    }
    connector->host.size = sizeof connector->host;
    connector->host.abi_version = SONBAL_ABI_VERSION;
    client_fill_table(&connector->host);
    watch_fill_table(&connector->host);
    host_api_fill_table(&connector->host);
    state_fill_table(&connector->host);
    connector->overrides = json_object();
    connector->values = json_copy(connector->config.root);
    connector->observer = observer;
    connector->previous = loaded;
    loaded = connector;
    return connector;
}

const struct connector *connector_latest(void)
{
    return loaded;
}

void connector_override(struct connector *connector, const char *key, const char *flag,
                        json_t *value)
{
    json_object_set_new(connector->values, key, value);
    json_object_set_new(connector->overrides, key, json_string(flag));
}

static const struct sonbal_settings *make_settings(struct connector *connector)
{
    struct buffer config = {0};
    value_append(&config, connector->values);
    connector->settings = (struct sonbal_settings){
        .size = sizeof connector->settings,
        .host_version = SONBAL_VERSION,
        .config = config.data,
        .config_path = connector->config.path,
        .state_dir = folders()->state,
        .credential_source = credential_source(connector),
        .checking = connector->is_checked,
    };
    return &connector->settings;
}

static void forget(struct connector *connector)
{
    connector->phase = CONNECTOR_FINISHED;
    watch_forget(connector);
    dispatch_forget(connector);
}

bool connector_start(struct connector *connector)
{
    const struct sonbal_connector *const descriptor = &connector->library.descriptor;
    connector->phase = CONNECTOR_STARTING;
    const struct sonbal_settings *const settings = make_settings(connector);
    callback_enter(connector, "start");
    const enum sonbal_result result =
        descriptor->start(&connector->host, settings, &connector->state);
    callback_leave();
    if (result == SONBAL_OK) {
        connector->phase = CONNECTOR_RUNNING;
        return true;
    }
    forget(connector);
    log_error("the %s connector did not start; correct what it has logged%s", descriptor->name,
              descriptor->diagnose != NULL ? ", or run `sonbal doctor` with the same options" : "");
    return false;
}

void connector_diagnose(struct connector *connector)
{
    const struct sonbal_connector *const descriptor = &connector->library.descriptor;
    if (descriptor->diagnose != NULL) {
        connector->phase = CONNECTOR_DIAGNOSING;
        descriptor->diagnose(&connector->host, make_settings(connector));
    }
    connector->phase = CONNECTOR_FINISHED;
}

void connector_stop(struct connector *connector)
{
    void (*const stop)(void *) = connector->library.descriptor.stop;
    if (connector->phase == CONNECTOR_RUNNING) {
        connector->phase = stop != NULL ? CONNECTOR_STOPPING : CONNECTOR_STOPPED;
        if (stop != NULL) {
            callback_enter(connector, "stop");
            stop(connector->state);
            callback_leave();
        }
    }
}

void connector_finish(struct connector *connector)
{
    if (connector_is_live(connector) && connector->library.descriptor.destroy != NULL) {
        callback_enter(connector, "destroy");
        connector->library.descriptor.destroy(connector->state);
        callback_leave();
    }
    forget(connector);
}
