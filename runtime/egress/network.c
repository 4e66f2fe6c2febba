#include "runtime/egress/network.h"

#include "runtime/base/io.h"
#include "runtime/egress/forward.h"
#include "runtime/egress/transparent.h"

#include <errno.h>
#include <stdlib.h>

struct routes {
    struct forward_route items[NETWORK_FORWARDS_MAX];
    size_t count;
    bool has_excess;
    const char *last_origin; /* Of the rule at which planning stopped. */
};

bool port_list_has(const struct port_list *ports, uint16_t port)
{
    bool found = false;
    for (size_t index = 0; !found && index < ports->count; index++) {
        found = ports->items[index] == port;
    }
    return found;
}

static void add_route(struct routes *routes, const struct forward_route *route)
{
    for (size_t index = 0; index < routes->count; index++) {
        const struct forward_route *const earlier = &routes->items[index];
        /* A port that led both ways would lead to itself. */
        if (forward_routes_collide(earlier, route) ||
            (earlier->kind == FORWARD_PUBLISHED && earlier->target.port == route->target.port)) {
            return;
        }
    }
    if (routes->count < NETWORK_FORWARDS_MAX) {
        routes->items[routes->count++] = *route;
    } else {
        routes->has_excess = true;
    }
}

static void add_host_address(struct routes *routes, const struct hostname_rules *rules,
                             const struct endpoint *pattern, const struct address *address)
{
    struct forward_route route = {FORWARD_HOST_PORT, *address, *pattern};
    for (size_t index = 0; index < COUNT_OF(web_ports); index++) {
        route.target.port = pattern->port != 0 ? pattern->port : web_ports[index];
        const enum host_verdict verdict =
            hostname_rules_judge(rules, &route.target, address).verdict;
        if (verdict == HOST_ALLOWED || verdict == HOST_ASKS) {
            add_route(routes, &route);
        }
    }
}

/* The caller frees the result. */
static struct routes *plan_routes(const struct hostname_rules *rules,
                                  const struct port_list *published)
{
    struct routes *const routes = memory_allocate(sizeof *routes);
    routes->count = 0;
    routes->has_excess = false;
    for (size_t index = 0; index < published->count; index++) {
        const struct forward_route route = {
            FORWARD_PUBLISHED, address_loopback4, {.port = published->items[index]}};
        add_route(routes, &route);
    }
    for (size_t index = 0; index < rules->count && !routes->has_excess; index++) {
        const struct endpoint *const pattern = &rules->items[index].pattern;
        routes->last_origin = rules->items[index].origin;
        if (rules->items[index].is_wildcard || rules->items[index].effect == HOSTNAME_DENY) {
            continue;
        }
        if (endpoint_is_localhost(pattern)) {
            add_host_address(routes, rules, pattern, &address_loopback4);
            add_host_address(routes, rules, pattern, &address_loopback6);
        } else if (pattern->is_address && address_reach(&pattern->address) == ADDRESS_LOOPBACK) {
            add_host_address(routes, rules, pattern, &pattern->address);
        }
    }
    return routes;
}

char *network_check(const struct hostname_rules *rules, const struct port_list *published)
{
    struct routes *const routes = plan_routes(rules, published);
    char *const problem =
        routes->has_excess
            ? text_format("%s: too many loopback ports are allowed or published; keep to %d, where "
                          "localhost counts twice and 127.0.0.1 once",
                          routes->last_origin, NETWORK_FORWARDS_MAX)
            : NULL;
    free(routes);
    return problem;
}

/* Removes the route that `forward` serves from the list, if it is there. */
static bool claim_route(struct routes *routes, struct forward *forward)
{
    for (size_t index = 0; index < routes->count; index++) {
        if (forward_adopt(forward, &routes->items[index])) {
            routes->items[index] = routes->items[--routes->count];
            return true;
        }
    }
    return false;
}

struct network *network_open(struct socket_source *source)
{
    struct network *const network = memory_zeroed(sizeof *network);
    network->source = source;
    return network;
}

bool network_open_to_all(struct network *network)
{
    network->transparent = transparent_open(network);
    return network->transparent != NULL;
}

static void end_denied(struct network *network)
{
    struct connection *next = NULL;
    for (struct connection *each = LIST_FIRST(&network->relayed.members); each != NULL;
         each = next) {
        const struct destination *const to = &each->destination;
        const struct address *const address = to->is_chained ? NULL : &to->address;
        next = LIST_NEXT(each, entry);
        if (to->target.port != 0 &&
            hostname_rules_judge(&network->rules, &to->target, address).verdict == HOST_DENIED) {
            each->end(each);
        }
    }
}

void network_configure(struct network *network, const struct hostname_rules *rules,
                       const struct port_list *published)
{
    hostname_rules_free(&network->rules);
    network->rules = hostname_rules_copy(rules);
    end_denied(network);

    struct routes *const routes = plan_routes(rules, published);
    size_t count = 0;
    for (size_t index = 0; index < network->forward_count; index++) {
        if (claim_route(routes, network->forwards[index])) {
            network->forwards[count++] = network->forwards[index];
        } else {
            forward_close(network->forwards[index]);
        }
    }
    for (size_t index = 0; index < routes->count; index++) {
        network->forwards[count++] = forward_open(network, &routes->items[index]);
    }
    network->forward_count = count;
    free(routes);
    network_retry_ports(network);
}

void network_retry_ports(struct network *network)
{
    for (size_t index = 0; index < network->forward_count; index++) {
        forward_listen(network->forwards[index]);
    }
}

bool network_forwards_port(const struct network *network, uint16_t port)
{
    bool found = false;
    for (size_t index = 0; !found && index < network->forward_count; index++) {
        found = forward_leads_to_host(network->forwards[index], port);
    }
    return found;
}

void network_list_failures(const struct network *network, struct strings *published,
                           struct strings *forwarded)
{
    for (size_t index = 0; index < network->forward_count; index++) {
        forward_list_failure(network->forwards[index], published, forwarded);
    }
}

struct port_list network_published_ports(const struct network *network)
{
    struct port_list ports = {0};
    for (size_t index = 0; index < network->forward_count; index++) {
        const uint16_t port = forward_published_port(network->forwards[index]);
        if (port != 0 && ports.count < NETWORK_PORTS_MAX) {
            ports.items[ports.count++] = port;
        }
    }
    return ports;
}

/* SO_REUSEADDR is set as libuv sets it, so that closed connections do not count. */
int network_try_port(uint16_t port)
{
    const union socket_address name = address_to_socket(&address_loopback4, port);
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool bound = probe >= 0 &&
                       setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                       bind(probe, &name.any, sizeof(struct sockaddr_in)) == 0;
    const int error = bound ? 0 : errno;
    io_close(&probe);
    return error;
}

void network_close(struct network *network)
{
    for (size_t index = 0; index < network->forward_count; index++) {
        forward_close(network->forwards[index]);
    }
    if (network->transparent != NULL) {
        transparent_close(network->transparent);
    }
    connections_end(&network->relayed);
    hostname_rules_free(&network->rules);
    free(network);
}
