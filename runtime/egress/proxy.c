#include "runtime/egress/proxy.h"

#include "runtime/egress/proxy_client.h"

#include <errno.h>
#include <stdlib.h>

struct proxy {
    struct proxy_listener proxy_listener;
    struct refusals logged; /* So that a program that retries does not fill the log. */
    uv_tcp_t *listener;
};

static void on_connection(uv_stream_t *listener, int status)
{
    struct proxy *const proxy = listener->data;
    uv_tcp_t *const client = tcp_accept(listener, status);
    if (client != NULL) {
        proxy_client_start(&proxy->proxy_listener, client);
    }
}

struct proxy *proxy_open(struct network *network, struct refusals *refusals, uint16_t *port)
{
    struct proxy *const proxy = memory_zeroed(sizeof *proxy);
    proxy->proxy_listener.network = network;
    proxy->proxy_listener.refusals = refusals != NULL ? refusals : &proxy->logged;
    proxy->proxy_listener.logs_refusals = refusals == NULL;
    network_retry_ports(network);

    union socket_address name = address_to_socket(&address_loopback4, 0);
    int length = sizeof name;
    int status = tcp_listen(&proxy->listener, network->source, &name, on_connection);
    if (status == 0) {
        proxy->listener->data = proxy;
        status = uv_tcp_getsockname(proxy->listener, &name.any, &length);
    }
    if (status != 0) {
        proxy_close(proxy);
        errno = -status;
        return NULL;
    }
    *port = ntohs(name.v4.sin_port);
    return proxy;
}

void proxy_close(struct proxy *proxy)
{
    tcp_close(&proxy->listener);
    connections_end(&proxy->proxy_listener.waiting);
    refusals_free(&proxy->logged);
    free(proxy);
}

void proxy_environment(uint16_t port, bool for_loopback, struct strings *environment)
{
    static const char *const names[] = {
        "http_proxy",  "https_proxy", "all_proxy",       "HTTP_PROXY",
        "HTTPS_PROXY", "ALL_PROXY",   "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY",
    };
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        strings_take(environment, text_format("%s=http://127.0.0.1:%u", names[index], port));
    }
    const char *const direct = for_loopback ? "" : "localhost,127.0.0.1,::1,0.0.0.0";
    strings_take(environment, text_format("no_proxy=%s", direct));
    strings_take(environment, text_format("NO_PROXY=%s", direct));
    /* Node's own fetch and http read the others only when asked to. */
    strings_add(environment, "NODE_USE_ENV_PROXY=1");
}
