#include "config.h"

#include "libcurl.h"
#include "net/key_file.h"
#include "net/secret.h"
#include "net/settings.h"
#include "trust.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ID_MAX = 256 };

static const char *const keys[] = {
    "tunnel_id",  "organization_id", "base_url",           "ca_file",    "proxy",
    "poll_limit", "poll_timeout_ms", "client_certificate", "client_key", NULL};

static void read_service(struct config *config, struct net_settings *file)
{
    struct url *const url = &config->service;
    const bool is_mutual = json_is_string(json_object_get(file->object, "client_certificate"));
    const char *const usual = is_mutual ? "https://mtls.api.openai.com" : "https://api.openai.com";
    if (!url_parse(url, net_settings_string(file, "base_url", usual)) || url_has_user(url)) {
        net_settings_reject(
            file, "base_url",
            "base_url is not a plain URL of up to %u bytes; write it as https://HOST[:PORT][/PATH]",
            URL_MAX - 1);
    } else if (!url->secure && !url_is_loopback(url)) {
        net_settings_reject(file, "base_url",
                            "base_url would send the key unencrypted; use https, since http is "
                            "only for loopback");
    }
}

static void read_tunnel(struct config *config, struct net_settings *file)
{
    const json_t *const given = json_object_get(file->object, "tunnel_id");
    const char *const id = json_string_value(given);
    const size_t length = json_string_length(given);
    if (length == 0) {
        net_settings_reject(file, given != NULL ? "tunnel_id" : NULL,
                            "tunnel_id is missing, empty or not a string; create a tunnel in the "
                            "OpenAI Platform's settings, and set \"tunnel_id\": \"tunnel_...\"");
    } else if (strncmp(id, "sk-", 3) == 0) {
        /* The id goes into each URL, which gateways log. */
        net_settings_reject(
            file, "tunnel_id",
            "tunnel_id holds an API key; set it to the tunnel's id, tunnel_..., and "
            "pass the key on descriptor 3");
    } else if (length > ID_MAX || isspace((unsigned char)id[0]) ||
               isspace((unsigned char)id[length - 1])) {
        net_settings_reject(file, "tunnel_id",
                            "tunnel_id has a blank at one end or is longer than %d bytes; copy "
                            "just the id",
                            ID_MAX);
    } else {
        char *const segment = curl_easy_escape(NULL, id, 0);
        net_buffer_format(&config->url, "%s://%s%s/v1/tunnels/%s",
                          config->service.secure ? "https" : "http", config->service.authority,
                          config->service.path, segment != NULL ? segment : "");
        curl_free(segment);
    }
}

static void check_private(struct net_settings *file, const char *config_path)
{
    struct stat status;
    const char *const problem = config_path != NULL && stat(config_path, &status) == 0
                                    ? net_key_file_problem(&status)
                                    : NULL;
    if (problem != NULL) {
        net_settings_reject(file, "proxy",
                            "proxy has a password, and this file %s; %s. For a service, give the "
                            "file to root and the service's group, with mode 640",
                            problem, net_key_file_cure);
    }
}

static void read_proxy(struct config *config, struct net_settings *file, const char *config_path)
{
    const char *const text = net_settings_string(file, "proxy", NULL);
    struct url *const url = &config->proxy;
    config->proxied = text != NULL;
    if (text == NULL) {
        return;
    }
    if (!url_parse(url, text) || url->secure || url->path[0] != '\0') {
        net_settings_reject(file, "proxy",
                            "proxy is not the URL of an HTTP proxy; write it as "
                            "http://[USER:PASSWORD@]HOST:PORT");
    } else if (!config->service.secure && !url_is_loopback(url)) {
        net_settings_reject(file, "proxy",
                            "proxy would receive the key unencrypted; use https in base_url");
    }
    if (url_has_user(url)) {
        check_private(file, config_path);
        net_buffer_add_text(&config->proxy_login, url->user);
        net_buffer_add_text(&config->proxy_login, ":");
        net_buffer_add_text(&config->proxy_login, url->password);
    }
}

/* Not formatted, so that no copy of the key stays in the C library's buffers. */
static void add_header(struct config *config, const char *start, const char *rest)
{
    net_buffer_add_text(&config->headers, start);
    net_buffer_add(&config->headers, rest, strlen(rest) + 1);
}

static void write_headers(struct config *config, struct net_settings *file, const char *version)
{
    uint64_t instance[2] = {0};
    if (RAND_bytes((unsigned char *)instance, sizeof instance) != 1) {
        net_settings_reject(file, NULL, "no random numbers: %s; check OpenSSL's configuration",
                            net_tls_error());
    }
    char instance_id[2 * sizeof instance + 1];
    snprintf(instance_id, sizeof instance_id, "%016" PRIx64 "%016" PRIx64, instance[0],
             instance[1]);
    add_header(config, "User-Agent: sonbal/", version);
    add_header(config, "Accept: ", "application/json");
    add_header(config, "X-Tunnel-Client-Name: ", "sonbal");
    add_header(config, "X-Tunnel-Client-Version: ", version);
    add_header(config, "X-Tunnel-Client-Instance-Id: ", instance_id);
    add_header(config, "X-Tunnel-Client-Wire-Protocol-Version: ", "2026-08-25");
    /* The core takes MCP 2026-07-28, and keeps its tokens and jobs in this one process. */
    add_header(config, "X-Tunnel-MCP-Server-Info: ",
               "{\"version\":2,\"channels\":[{\"name\":\"" CONFIG_CHANNEL
               "\",\"stateless\":true,\"proc_affinity\":true}]}");
    const char *const organization = net_settings_string(file, "organization_id", NULL);
    if (organization != NULL && is_header_value(organization) && strlen(organization) <= ID_MAX) {
        add_header(config, "OpenAI-Organization: ", organization);
    } else if (organization != NULL) {
        net_settings_reject(
            file, "organization_id",
            "organization_id is not an id of up to %d bytes; copy just the id, such as org-...",
            ID_MAX);
    }
}

bool config_read(struct config *config, const struct sonbal_host *host,
                 const struct sonbal_settings *settings)
{
    const struct net_buffer empty = {.limit = CONFIG_HEAD_MAX};
    struct net_settings file;
    *config = (struct config){.url = empty, .headers = empty, .proxy_login = empty};
    net_settings_open(&file, host, settings->config, keys);
    const char *const unfit = libcurl_open();
    if (unfit != NULL) {
        net_settings_reject(&file, NULL, "%s; install a libcurl that is built with OpenSSL", unfit);
    }
    read_service(config, &file);
    read_tunnel(config, &file);
    read_proxy(config, &file, settings->config_path);
    config->tls = trust_read(&file, settings->config_path, config->service.secure);
    write_headers(config, &file, settings->host_version);
    config->poll_limit = (unsigned)net_settings_integer(&file, "poll_limit", 1, 25, 25);
    config->poll_timeout_ms =
        (unsigned)net_settings_integer(&file, "poll_timeout_ms", 1, 120000, 15000);
    return net_settings_close(&file);
}

bool config_take_key(struct config *config, const struct sonbal_host *host,
                     const struct sonbal_settings *settings, struct key_fault *fault)
{
    const int descriptor = host->take_credential(host);
    if (descriptor < 0) {
        *fault = (struct key_fault){"there is no API key",
                                    "pass it on descriptor 3 (add 3<KEY_FILE to the command), or "
                                    "with --credential-file KEY_FILE"};
        return false;
    }
    struct net_buffer key;
    const char *const problem = net_secret_read(descriptor, &key);
    if (problem != NULL) {
        snprintf(fault->problem, sizeof fault->problem, "the API key from %.900s %s",
                 settings->credential_source, problem);
        fault->cure =
            problem == net_secret_late
                ? "have its writer send it at once and exit; if that is sudo, run `sudo -v` first"
                : "save the key alone, on one line";
        return false;
    }
    add_header(config, "Authorization: Bearer ", net_buffer_bytes(&key));
    net_buffer_free(&key);
    return true;
}

const struct url *config_first_hop(const struct config *config)
{
    return config->proxied ? &config->proxy : &config->service;
}

void config_free(struct config *config)
{
    SSL_CTX_free(config->tls);
    net_buffer_free(&config->url);
    net_buffer_free(&config->headers);
    net_buffer_free(&config->proxy_login);
    libcurl_close();
    explicit_bzero(config, sizeof *config);
}
