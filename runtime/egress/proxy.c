#include "runtime/egress/proxy.h"

#include "runtime/base/log.h"
#include "runtime/egress/proxy_client.h"
#include "runtime/egress/transparent.h"
#include "runtime/egress/unused_names.h"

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

void proxy_serve_command(struct proxy *proxy, struct proxy_command *command)
{
    proxy->proxy_listener.command = command;
    LIST_INSERT_HEAD(&proxy->proxy_listener.network->proxies, &proxy->proxy_listener, link);
}

struct dial *proxy_dial(struct proxy_listener *proxy_listener, const struct endpoint *target,
                        struct dial_observer *observer)
{
    struct network *const network = proxy_listener->network;
    observer->asker = proxy_listener->command != NULL ? proxy_listener->command->asker : NULL;
    unused_names_remove(network, target->host);
    return dial_for_proxy(&network->rules, network->source, target, observer);
}

void proxy_note_refusal(struct proxy_listener *proxy_listener, const struct endpoint *target,
                        const char *explanation)
{
    struct refusals *const refusals = proxy_listener->refusals;
    const size_t known = refusals->targets.count;
    refusals_add(refusals, target, explanation);
    if (proxy_listener->logs_refusals && refusals->targets.count > known) {
        log_warning("%s", explanation);
    }
}

void proxy_note_unreachable(struct proxy_listener *proxy_listener, const char *explanation)
{
    struct proxy_command *const command = proxy_listener->command;
    if (command != NULL && command->unreachable.count < REFUSALS_MAX) {
        strings_add_once(&command->unreachable, explanation);
    }
}

void proxy_note_reached(struct proxy_listener *proxy_listener, const struct dial_result *result)
{
    if (proxy_listener->command != NULL && result->destination.target.port != 0) {
        proxy_listener->command->reached = result->destination.target;
    }
}

void proxies_note_closed_port(struct network *network, uint16_t port)
{
    const struct proxy_listener *each = NULL;
    LIST_FOREACH(each, &network->proxies, link)
    {
        struct port_list *const ports = &each->command->closed_ports;
        if (ports->count < NETWORK_PORTS_MAX && !port_list_has(ports, port)) {
            ports->items[ports->count++] = port;
        }
    }
}

size_t proxies_list(const struct network *network, pid_t **processes)
{
    const struct proxy_listener *each = NULL;
    size_t count = 0;
    *processes = NULL;
    LIST_FOREACH(each, &network->proxies, link)
    {
        *processes = memory_resize(*processes, (count + 1) * sizeof **processes);
        (*processes)[count] = each->command->process(each->command);
        count += (*processes)[count] > 0;
    }
    return count;
}

struct proxy_listener *proxies_find(const struct network *network, pid_t process)
{
    struct proxy_listener *each = process > 0 ? LIST_FIRST(&network->proxies) : NULL;
    while (each != NULL && each->command->process(each->command) != process) {
        each = LIST_NEXT(each, link);
    }
    return each;
}

void proxy_close(struct proxy *proxy)
{
    if (proxy->proxy_listener.command != NULL) {
        /* The command's last packets may not have been read yet. */
        if (proxy->proxy_listener.network->transparent != NULL) {
            transparent_catch_up(proxy->proxy_listener.network->transparent);
        }
        LIST_REMOVE(&proxy->proxy_listener, link);
        unused_names_report(&proxy->proxy_listener);
    }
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
