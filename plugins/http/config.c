#include "http/config.h"

#include "net/buffer.h"
#include "net/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { DAY_MS = 24 * 3600 * 1000 };

static const char *const keys[] = {
    "host",
    "port",
    "token_file",
    "allowed_ips",
    "allowed_origins",
    "allowed_hosts",
    "tls_certificate",
    "tls_key",
    "allow_plaintext",
    "max_connections",
    "read_timeout_ms",
    "idle_timeout_ms",
    NULL,
};

static void read_ranges(struct config *config, struct net_settings *settings)
{
    const json_t *const list = net_settings_strings(settings, "allowed_ips", CONFIG_LIST_MAX);
    config->range_count = json_array_size(list);
    config->ranges = net_allocate((config->range_count + 1) * sizeof *config->ranges);
    if (list != NULL && config->range_count == 0) {
        net_settings_reject(settings, "allowed_ips",
                            "allowed_ips is empty, so nobody could connect; list addresses, or "
                            "remove it to allow any");
    }
    for (size_t index = 0; index < config->range_count; index++) {
        const char *const text = json_string_value(json_array_get(list, index));
        if (!address_parse_range(text, &config->ranges[index])) {
            net_settings_reject(settings, "allowed_ips",
                                "\"%.100s\" is not an IP address or range; write it as 192.0.2.7, "
                                "192.0.2.0/24 or fd00::/8",
                                text);
        }
    }
}

static bool is_host(const char *name)
{
    return name[0] != '\0' &&
           name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]")] == '\0';
}

static bool is_origin(const char *name)
{
    const size_t scheme = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789+-.");
    return scheme > 0 && strncmp(name + scheme, "://", 3) == 0 && is_host(name + scheme + 3);
}

static struct config_names read_names(struct net_settings *settings, const char *key,
                                      bool (*is_valid)(const char *), const char *form)
{
    const json_t *const list = net_settings_strings(settings, key, CONFIG_LIST_MAX);
    const size_t count = json_array_size(list);
    char **const names = net_allocate((count + 1) * sizeof *names);
    for (size_t index = 0; index < count; index++) {
        const char *const text = json_string_value(json_array_get(list, index));
        const size_t length = strlen(text);
        /* A browser's address bar adds the slash. */
        names[index] = net_copy(text, length - (text[length - 1] == '/'));
        for (char *each = names[index]; *each != '\0'; each++) {
            *each = (char)tolower((unsigned char)*each);
        }
        if (length > CONFIG_NAME_MAX) {
            net_settings_reject(settings, key, "%s has a name of over %d bytes; write each as %s",
                                key, CONFIG_NAME_MAX, form);
        } else if (!is_valid(names[index])) {
            net_settings_reject(settings, key, "%s cannot hold \"%.100s\"; write each as %s", key,
                                text, form);
        }
    }
    return (struct config_names){count, names};
}

static void read_files(struct config *config, struct net_settings *settings,
                       const struct sonbal_settings *given)
{
    config->token_file = net_settings_path(settings, "token_file", given->config_path);
    config->token_is_ours = config->token_file == NULL;
    if (config->token_is_ours) {
        struct net_buffer path = {.limit = SIZE_MAX};
        net_buffer_format(&path, "%s/http-token", given->state_dir);
        config->token_file = net_copy(net_buffer_bytes(&path), path.length);
        net_buffer_free(&path);
    }
    config->tls_certificate = net_settings_path(settings, "tls_certificate", given->config_path);
    config->tls_key = net_settings_path(settings, "tls_key", given->config_path);
    if ((config->tls_certificate == NULL) != (config->tls_key == NULL)) {
        net_settings_reject(settings, config->tls_key == NULL ? "tls_certificate" : "tls_key",
                            "TLS needs both tls_certificate and tls_key; give both, or neither");
    }
}

static bool read_allow_plaintext(struct net_settings *settings)
{
    const json_t *const value = json_object_get(settings->object, "allow_plaintext");
    if (value != NULL && !json_is_null(value) && !json_is_boolean(value)) {
        net_settings_reject(settings, "allow_plaintext",
                            "allow_plaintext is not true or false; write one, with no quotes");
    }
    return json_is_true(value);
}

bool config_read(struct config *config, const struct sonbal_host *host,
                 const struct sonbal_settings *settings)
{
    struct net_settings reader;
    net_settings_open(&reader, host, settings->config, keys);
    const char *const name = net_settings_string(&reader, "host", "127.0.0.1");
    if (!address_parse(name, strlen(name), &config->address)) {
        net_settings_reject(&reader, "host",
                            "\"%.100s\" is not an IP address; give one of this machine's with no "
                            "port, such as 127.0.0.1 or ::1",
                            name);
    }
    config->port = (uint16_t)net_settings_integer(&reader, "port", 0, UINT16_MAX, 7333);
    if (settings->checking) {
        /* No real client knows a free port of the loopback address. */
        address_parse("127.0.0.1", strlen("127.0.0.1"), &config->address);
        config->port = 0;
    }
    read_files(config, &reader, settings);
    config->allow_plaintext = read_allow_plaintext(&reader);
    read_ranges(config, &reader);
    config->origins = read_names(&reader, "allowed_origins", is_origin,
                                 "https://app.example.com, with no path or wildcard");
    config->hosts = read_names(&reader, "allowed_hosts", is_host,
                               "mcp.example.com, with no scheme, path or wildcard");
    config->max_connections =
        (size_t)net_settings_integer(&reader, "max_connections", 16, 4096, 1024);
    config->read_timeout_ms =
        (uint64_t)net_settings_integer(&reader, "read_timeout_ms", 100, DAY_MS, 10000);
    config->idle_timeout_ms =
        (uint64_t)net_settings_integer(&reader, "idle_timeout_ms", 100, DAY_MS, 75000);
    return net_settings_close(&reader);
}

static void free_names(const struct config_names *list)
{
    for (size_t index = 0; index < list->count; index++) {
        free(list->names[index]);
    }
    free(list->names);
}

void config_free(struct config *config)
{
    free(config->token_file);
    free(config->tls_certificate);
    free(config->tls_key);
    free(config->ranges);
    free_names(&config->origins);
    free_names(&config->hosts);
}
