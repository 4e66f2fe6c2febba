/* MCP over Streamable HTTP. Starting and diagnosing take the same steps. */
#include "http/certificate.h"
#include "http/server.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Logs a finding that has a cure. Returns false if it is a failure. */
static bool heed(const struct sonbal_host *host, struct finding finding)
{
    const bool failed = finding.verdict == SONBAL_CHECK_FAILED;
    if (finding.cure != NULL) {
        net_log(host, failed ? SONBAL_LOG_ERROR : SONBAL_LOG_WARNING, "%s; %s", finding.detail,
                finding.cure);
    }
    return !failed;
}

static void announce(const struct server *server, const char *url, const struct net_buffer *token)
{
    const struct sonbal_host *const host = server->host;
    char line[2048];
    snprintf(line, sizeof line, "listening on %s", url);
    host->log(host, SONBAL_LOG_INFO, line);
    host->set_status(host, line);
    net_log(host, SONBAL_LOG_INFO, "the bearer token is in %s", server->config.token_file);
    /* Past the log, and only to a person: a pipe or a file would keep it. */
    if (server->config.token_is_ours && isatty(STDERR_FILENO)) {
        dprintf(STDERR_FILENO, "\n    Authorization: Bearer %s\n\n", net_buffer_bytes(token));
    }
}

static bool serve(struct server *server, struct net_buffer *token)
{
    const struct sonbal_host *const host = server->host;
    const struct config *const config = &server->config;
    if (config->token_is_ours && (host->make_state_dir(host) != SONBAL_OK ||
                                  !heed(host, token_create(config->token_file)))) {
        return false;
    }
    if (!heed(host, token_load(&server->token, config->token_file, token)) ||
        !heed(host, certificate_load(config, &server->tls))) {
        return false;
    }
    const struct finding listening = server_listen(server);
    if (!heed(host, listening)) {
        return false;
    }
    if (host->client_open(host, SONBAL_TRANSPORT_HTTP, &server->client) != SONBAL_OK ||
        !net_loop_start(server->loop)) {
        host->log(host, SONBAL_LOG_ERROR, "cannot start a thread; raise the limit on processes");
        return false;
    }
    announce(server, listening.detail, token);
    return true;
}

static enum sonbal_result start(const struct sonbal_host *host,
                                const struct sonbal_settings *settings, void **state)
{
    struct server *const server = net_allocate(sizeof *server);
    struct net_buffer token = {0};
    server->host = host;
    const bool serving = config_read(&server->config, host, settings) && serve(server, &token);
    net_buffer_free(&token);
    if (!serving) {
        server_free(server);
        return SONBAL_FAILED;
    }
    *state = server->loop;
    return SONBAL_OK;
}

static void destroy(void *state)
{
    server_free(net_loop_join(state));
}

static void report(const struct sonbal_host *host, const char *step, struct finding finding)
{
    host->report(host, step, finding.verdict, finding.detail, finding.cure);
}

/* A diagnosis makes no token. */
static struct finding examine_token(struct server *server)
{
    const char *const path = server->config.token_file;
    if (server->config.token_is_ours && access(path, F_OK) != 0 && errno == ENOENT) {
        return finding_make(SONBAL_CHECK_OK, NULL, "the first start will make %s", path);
    }
    struct net_buffer token = {0};
    const struct finding finding = token_load(&server->token, path, &token);
    net_buffer_free(&token);
    return finding;
}

static void diagnose(const struct sonbal_host *host, const struct sonbal_settings *settings)
{
    struct server *const server = net_allocate(sizeof *server);
    server->host = host;
    if (config_read(&server->config, host, settings)) {
        report(host, "token", examine_token(server));
        report(host, "TLS", certificate_load(&server->config, &server->tls));
        report(host, "address", server_listen(server));
    }
    server_free(server);
}

SONBAL_CONNECTOR(.name = "http", .summary = "MCP over Streamable HTTP, behind a bearer token",
                 .start = start, .on_reply = net_loop_on_reply,
                 .on_notification = net_loop_on_notification, .on_ready = net_loop_on_ready,
                 .stop = net_loop_on_stop, .destroy = destroy, .diagnose = diagnose);
