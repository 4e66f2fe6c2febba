#include "diagnose.h"

#include "error_text.h"
#include "json_parts.h"

#include <stdio.h>

enum { QUIET_MS = 10000, TOTAL_MS = 45000, REPLY_LIMIT = 1024 * 1024 };

static const char *const steps[] = {[STAGE_LOOKUP] = "name lookup",
                                    [STAGE_CONNECT] = "connection",
                                    [STAGE_PROXY] = "proxy",
                                    [STAGE_TLS] = "TLS",
                                    [STAGE_HTTP] = "tunnel"};

struct diagnosis {
    const struct sonbal_host *host;
    struct lookup lookup;
    struct link link;
};

static void pass(const struct sonbal_host *host, const char *step, const char *what,
                 const char *which)
{
    char detail[ERROR_TEXT_MAX];
    snprintf(detail, sizeof detail, "%s %.400s", what, which);
    host->report(host, step, SONBAL_CHECK_OK, detail, NULL);
}

static void pass_stages(const struct sonbal_host *host, const struct config *config,
                        enum stage reached)
{
    const struct url *const hop = config_first_hop(config);
    if (reached > STAGE_LOOKUP) {
        pass(host, steps[STAGE_LOOKUP], "found", hop->host);
    }
    if (reached > STAGE_CONNECT) {
        pass(host, steps[STAGE_CONNECT], "reached", hop->authority);
    }
    if (reached > STAGE_PROXY && config->proxied) {
        pass(host, steps[STAGE_PROXY], "let through to", config->service.authority);
    }
    if (reached > STAGE_TLS && config->tls != NULL) {
        pass(host, steps[STAGE_TLS], "verified the certificate of", config->service.host);
    }
}

static void on_outcome(void *owner, const struct outcome *outcome)
{
    struct diagnosis *const diagnosis = owner;
    const struct sonbal_host *const host = diagnosis->host;
    const struct config *const config = diagnosis->lookup.config;
    pass_stages(host, config, outcome->stage);
    json_t *const record = outcome->status == 200
                               ? json_parts_parse((struct bytes){net_buffer_bytes(outcome->body),
                                                                 outcome->body->length})
                               : NULL;
    const char *const id = json_string_value(json_object_get(record, "id"));
    if (id != NULL) {
        pass(host, steps[STAGE_HTTP], "the key can read", id);
    } else {
        const struct error_text error_text = error_text_explain(config, outcome);
        host->report(host, steps[outcome->stage], SONBAL_CHECK_FAILED, error_text.problem,
                     error_text.cure);
    }
    json_decref(record);
    net_loop_quit(diagnosis->lookup.loop);
}

static void fetch_record(const struct sonbal_host *host, const struct config *config)
{
    static const struct net_loop_events no_events = {0};
    struct net_loop *const loop = net_loop_create(&no_events, NULL);
    if (loop == NULL) {
        host->report(host, steps[STAGE_CONNECT], SONBAL_CHECK_FAILED, "cannot make an event loop",
                     "raise the limit on open files");
        return;
    }
    struct diagnosis diagnosis = {.host = host, .lookup = {.loop = loop, .config = config}};
    link_init(&diagnosis.link, &diagnosis.lookup, on_outcome, &diagnosis);
    link_call(&diagnosis.link, &(struct service_request){.suffix = "",
                                                         .reply_limit = REPLY_LIMIT,
                                                         .quiet_ms = QUIET_MS,
                                                         .total_ms = TOTAL_MS});
    net_loop_run(loop);
    link_close(&diagnosis.link);
    lookup_close(&diagnosis.lookup);
    net_loop_destroy(loop);
}

static void check_certificate(const struct sonbal_host *host, const struct config *config)
{
    const X509 *const certificate =
        config->tls != NULL ? SSL_CTX_get0_certificate(config->tls) : NULL;
    if (certificate != NULL && net_tls_is_current(certificate)) {
        pass(host, "client certificate", "it is current, and", "fits its key");
    } else if (certificate != NULL) {
        host->report(host, "client certificate", SONBAL_CHECK_WARNING,
                     "it has expired or is not valid yet", "renew it, or correct the clock");
    }
}

void diagnose(const struct sonbal_host *host, const struct sonbal_settings *settings)
{
    struct config config;
    struct key_fault fault;
    if (config_read(&config, host, settings)) {
        pass(host, "configuration", "read", settings->config_path);
        check_certificate(host, &config);
        if (config_take_key(&config, host, settings, &fault)) {
            pass(host, "key", "read from", settings->credential_source);
            fetch_record(host, &config);
        } else {
            host->report(host, "key", SONBAL_CHECK_FAILED, fault.problem, fault.cure);
        }
    }
    config_free(&config);
}
