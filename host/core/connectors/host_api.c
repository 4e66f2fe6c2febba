#include "host/core/connectors/host_api.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/core/connectors/connector.h"
#include "host/core/connectors/credential.h"
#include "host/core/connectors/misuse.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

enum { LOG_BYTES_MAX = 2000 };

static void write_log(const struct sonbal_host *host, enum sonbal_log_level level, const char *text)
{
    struct connector *const connector = connector_of(host);
    const char *const name = connector->library.descriptor.name;
    if (text == NULL) {
        connector_breach(connector, SONBAL_INVALID, "log", "it needs text");
    } else if (level == SONBAL_LOG_WARNING) {
        log_warning("%s: %.*s", name, LOG_BYTES_MAX, text);
    } else {
        log_info("%s: %.*s", name, LOG_BYTES_MAX, text);
    }
}

static void request_shutdown(const struct sonbal_host *host, enum sonbal_result result)
{
    struct connector *const connector = connector_of(host);
    if (connector_is_live(connector)) {
        connector->observer->on_shutdown_requested(result);
    } else {
        connector_breach(connector, SONBAL_INVALID, "request_shutdown",
                         "it works only from start to destroy");
    }
}

static void stopped(const struct sonbal_host *host)
{
    struct connector *const connector = connector_of(host);
    enum connector_phase phase = CONNECTOR_STOPPING;
    if (atomic_compare_exchange_strong(&connector->phase, &phase, CONNECTOR_STOPPED)) {
        connector->observer->on_stopped();
    } else if (phase != CONNECTOR_STOPPED) {
        connector_breach(connector, SONBAL_INVALID, "stopped",
                         "no stop was under way; call it only after stop, and use "
                         "request_shutdown to end the server");
    }
}

static bool is_setting_up(struct connector *connector, const char *function)
{
    const enum connector_phase phase = connector->phase;
    if (connector_on_loop_thread() &&
        (phase == CONNECTOR_STARTING || phase == CONNECTOR_DIAGNOSING)) {
        return true;
    }
    connector_breach(connector, SONBAL_INVALID, function, "it works only inside start or diagnose");
    return false;
}

static void reject_setting(const struct sonbal_host *host, const char *key, const char *problem)
{
    struct connector *const connector = connector_of(host);
    if (!is_setting_up(connector, "reject_setting")) {
        return;
    }
    const struct document *const config = &connector->config;
    const char *const flag = value_member(connector->overrides, key, NULL);
    const bool written = json_object_get(config->root, key) != NULL;
    char *const location =
        flag != NULL
            ? memory_copy_text(flag)
            : document_locate(config, (struct place){written ? config->root : NULL, key, 0});
    char *const text = text_format("%s: %s", location, problem != NULL ? problem : "refused");
    if (connector->phase == CONNECTOR_DIAGNOSING) {
        connector->observer->on_report(connector, "configuration", SONBAL_CHECK_FAILED, text, NULL);
    } else {
        log_error("%s", text);
    }
    free(location);
    free(text);
}

static int take_credential(const struct sonbal_host *host)
{
    struct connector *const connector = connector_of(host);
    return is_setting_up(connector, "take_credential") ? credential_take(connector) : -1;
}

static enum sonbal_result make_state_dir(const struct sonbal_host *host)
{
    if (!is_setting_up(connector_of(host), "make_state_dir")) {
        return SONBAL_INVALID;
    }
    return folders_make_state() ? SONBAL_OK : SONBAL_FAILED;
}

static void report(const struct sonbal_host *host, const char *step, enum sonbal_verdict verdict,
                   const char *detail, const char *cure)
{
    struct connector *const connector = connector_of(host);
    if (!connector_on_loop_thread() || connector->phase != CONNECTOR_DIAGNOSING || step == NULL ||
        (unsigned)verdict > SONBAL_CHECK_FAILED) {
        connector_breach(connector, SONBAL_INVALID, "report",
                         "it needs a step and a known verdict, inside diagnose");
        return;
    }
    connector->observer->on_report(connector, step, verdict, detail != NULL ? detail : "", cure);
}

void host_api_fill_table(struct sonbal_host *host)
{
    host->log = write_log;
    host->request_shutdown = request_shutdown;
    host->stopped = stopped;
    host->reject_setting = reject_setting;
    host->take_credential = take_credential;
    host->make_state_dir = make_state_dir;
    host->report = report;
}
