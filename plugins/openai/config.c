#include "config.h"

#include "net/key_file.h"
#include "net/secret.h"
#include "net/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ID_MAX = 256 };

static const char *const keys[] = {"tunnel_id", "organization_id", "base_url",        "ca_file",
                                   "proxy",     "poll_limit",      "poll_timeout_ms", NULL};

static void read_service(struct config *config, struct net_settings *file)
{
    struct url *const url = &config->service;
    if (!url_parse(url, net_settings_string(file, "base_url", "https://api.openai.com")) ||
        url->user[0] != '\0') {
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
        net_buffer_format(&config->path, "%s/v1/tunnels/", config->service.path);
        url_encode(&config->path, id);
    }
}

static void add_proxy_password(struct config *config)
{
    struct net_buffer plain = {.limit = URL_MAX};
    unsigned char encoded[2 * URL_MAX];
    url_decode(&plain, config->proxy.user);
    net_buffer_add_text(&plain, strchr(config->proxy.user, ':') == NULL ? ":" : "");
    EVP_EncodeBlock(encoded, (const unsigned char *)net_buffer_bytes(&plain), (int)plain.length);
    net_buffer_format(&config->connect, "Proxy-Authorization: Basic %s\r\n", encoded);
    explicit_bzero(encoded, sizeof encoded);
    net_buffer_free(&plain);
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
    net_buffer_format(&config->connect, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n",
                      config->service.authority, config->service.authority);
    if (url->user[0] != '\0') {
        check_private(file, config_path);
        add_proxy_password(config);
    }
    net_buffer_add_text(&config->connect, "\r\n");
}

static void read_trust(struct config *config, struct net_settings *file, const char *config_path)
{
    char *const path = net_settings_path(file, "ca_file", config_path);
    if (config->service.secure) {
        config->tls = net_tls_client(path);
    }
    if (config->service.secure && config->tls == NULL && path != NULL) {
        net_settings_reject(file, "ca_file",
                            "cannot load ca_file %.400s: %s; name a readable file of PEM "
                            "certificates",
                            path, net_tls_error());
    } else if (config->service.secure && config->tls == NULL) {
        net_settings_reject(file, NULL, "cannot set up TLS: %s; check OpenSSL's configuration",
                            net_tls_error());
    }
    free(path);
}

static void write_headers(struct config *config, struct net_settings *file, const char *version)
{
    const struct url *const url = &config->service;
    const size_t port_length = url->secure && url->port == 443 ? strlen(":443") : 0;
    uint64_t instance[2] = {0};
    if (RAND_bytes((unsigned char *)instance, sizeof instance) != 1) {
        net_settings_reject(file, NULL, "no random numbers: %s; check OpenSSL's configuration",
                            net_tls_error());
    }
    net_buffer_format(
        &config->headers,
        "Host: %.*s\r\n"
        "User-Agent: sonbal/%s\r\n"
        "Accept: application/json\r\n"
        "X-Tunnel-Client-Name: sonbal\r\n"
        "X-Tunnel-Client-Version: %s\r\n"
        "X-Tunnel-Client-Instance-Id: %016" PRIx64 "%016" PRIx64 "\r\n"
        "X-Tunnel-Client-Wire-Protocol-Version: 2026-08-25\r\n"
        /* The core takes MCP 2026-07-28, and keeps its tokens and jobs in this one process. */
        "X-Tunnel-MCP-Server-Info: {\"version\":2,\"channels\":[{\"name\":\"" CONFIG_CHANNEL
        "\",\"stateless\":true,\"proc_affinity\":true}]}\r\n",
        (int)(strlen(url->authority) - port_length), url->authority, version, version, instance[0],
        instance[1]);
    const char *const organization = net_settings_string(file, "organization_id", NULL);
    if (organization != NULL && is_header_value(organization) && strlen(organization) <= ID_MAX) {
        net_buffer_format(&config->headers, "OpenAI-Organization: %s\r\n", organization);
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
    *config = (struct config){.path = empty, .headers = empty, .connect = empty};
    net_settings_open(&file, host, settings->config, keys);
    read_service(config, &file);
    read_tunnel(config, &file);
    read_proxy(config, &file, settings->config_path);
    read_trust(config, &file, settings->config_path);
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
    /* Not formatted, so that no copy stays in the C library's buffers. */
    net_buffer_add_text(&config->headers, "Authorization: Bearer ");
    net_buffer_add(&config->headers, net_buffer_bytes(&key), key.length);
    net_buffer_add_text(&config->headers, "\r\n");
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
    net_buffer_free(&config->path);
    net_buffer_free(&config->headers);
    net_buffer_free(&config->connect);
    explicit_bzero(config, sizeof *config);
}
