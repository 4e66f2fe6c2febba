#include "host/cli/arguments/connector_flags.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/core/connectors/credential.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { PORT_MAX = 65535 };

const struct command_option connector_options[] = {
    {"connector", "NAME|PATH", "use this connector; several share one core", true},
    {"http", NULL, "short for --connector http", false},
    {"host", "ADDRESS", "HTTP: listen on ADDRESS (127.0.0.1)", false},
    {"port", "PORT", "HTTP: listen on PORT (7333; 0 is any free one)", false},
    {"token-file", "PATH", "HTTP: take the bearer token from PATH", false},
    {"allowed-ip", "CIDR", "HTTP: accept only these source addresses", true},
    CONNECTOR_OPTION_CREDENTIAL_FILE,
    {0},
};

static const char *const http_flags[] = {"host", "port", "token-file", "allowed-ip"};

static bool read_port(const char *text, uint64_t *port)
{
    return text_read_number(&text, port) && *text == '\0' && *port <= PORT_MAX;
}

static bool names_http(const struct strings *wanted)
{
    for (size_t index = 0; index < wanted->count; index++) {
        if (strcmp(path_last_name(wanted->items[index]), "http.so") == 0) {
            return true;
        }
    }
    return strings_contain(wanted, "http");
}

bool connector_flags_open_credentials(const struct invocation *invocation)
{
    struct strings arguments = {0};
    bool opened = true;
    invocation_values(invocation, "credential-file", &arguments);
    for (size_t index = 0; opened && index < arguments.count; index++) {
        opened = credential_open(arguments.items[index]);
    }
    strings_free(&arguments);
    return opened;
}

int connector_flags_read(const struct invocation *invocation, struct strings *wanted)
{
    invocation_values(invocation, "connector", wanted);
    if (invocation_value(invocation, "http") != NULL && !names_http(wanted)) {
        strings_add(wanted, "http");
    }
    if (wanted->count == 0) {
        strings_add(wanted, "stdio");
    }
    if (wanted->count > CONNECTORS_MAX) {
        return invocation_reject(invocation, "give at most %d connectors", CONNECTORS_MAX);
    }
    for (size_t index = 0; index < COUNT_OF(http_flags); index++) {
        if (invocation_value(invocation, http_flags[index]) != NULL && !names_http(wanted)) {
            return invocation_reject(invocation, "--%s needs --http", http_flags[index]);
        }
    }
    const char *const port = invocation_value(invocation, "port");
    uint64_t number = 0;
    if (port != NULL && !read_port(port, &number)) {
        return invocation_reject(invocation, "--port takes a number from 0 to %d", PORT_MAX);
    }
    return connector_flags_open_credentials(invocation) ? EXIT_SUCCESS : EXIT_FAILURE;
}

void connector_flags_apply(const struct invocation *invocation, struct connector *connector)
{
    if (strcmp(connector->library.descriptor.name, "http") != 0) {
        return;
    }
    const char *const host = invocation_value(invocation, "host");
    const char *const port = invocation_value(invocation, "port");
    const char *const token_file = invocation_value(invocation, "token-file");
    struct strings addresses = {0};
    uint64_t number = 0;
    invocation_values(invocation, "allowed-ip", &addresses);
    if (host != NULL) {
        connector_override(connector, "host", "--host", value_of_text(host));
    }
    if (port != NULL && read_port(port, &number)) {
        connector_override(connector, "port", "--port", json_integer((json_int_t)number));
    }
    if (token_file != NULL) {
        char *const path = folders_resolve(token_file);
        connector_override(connector, "token_file", "--token-file", value_of_text(path));
        free(path);
    }
    if (addresses.count > 0) {
        connector_override(connector, "allowed_ips", "--allowed-ip", value_of_texts(&addresses));
    }
    strings_free(&addresses);
}
