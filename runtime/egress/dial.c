#include "runtime/egress/dial.h"

#include "runtime/egress/lookup.h"
#include "runtime/egress/refusals.h"
#include "runtime/egress/tunnel.h"

#include <stdlib.h>

/* The longer wait is for a lookup, and for the last address. */
enum { ATTEMPT_MS = 4000, PATIENCE_MS = 30000 };

enum dial_route {
    ROUTE_DIRECT,
    ROUTE_TUNNEL,  /* Through the upstream proxy, with CONNECT. */
    ROUTE_GATEWAY, /* To the upstream proxy, which has refused a tunnel. */
};

struct dial {
    struct dial_observer *observer;
    struct socket_source *source;       /* Set while the dial tries the sandbox's own loopback. */
    const struct hostname_rules *rules; /* Set if the dial may go outside. */
    struct endpoint target;
    struct address_list addresses;
    size_t tried;
    struct dial_result result;
    uv_timer_t timer;
    struct lookup *lookup;
    struct lookup_observer lookup_observer;
    uv_tcp_t *socket;
    bool may_chain;
    enum dial_route route;
    struct upstream upstream; /* A copy, unless the route is direct. */
    struct tunnel tunnel;
    int tunnel_status; /* The upstream proxy's, if it refused. */
    bool needs_answer; /* The refusal is only that the user has yet to be asked. */
    bool is_waiting;
    bool has_waited;
    struct answer_waiter waiter;
};

static void try_next(struct dial *dial);
static void go_outside(struct dial *dial);

static void abandon_attempt(struct dial *dial)
{
    if (dial->lookup != NULL) {
        lookup_cancel(dial->lookup);
        dial->lookup = NULL;
    }
    tcp_close(&dial->socket);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct dial *const dial = CONTAINER_OF(timer, struct dial, timer);
    free(dial->result.refusal);
    free(dial->result.failure);
    upstream_free(&dial->upstream);
    tunnel_free(&dial->tunnel);
    free(dial);
}

void dial_cancel(struct dial *dial)
{
    if (dial->is_waiting) {
        LIST_REMOVE(&dial->waiter, link);
    }
    abandon_attempt(dial);
    uv_close((uv_handle_t *)&dial->timer, on_timer_closed);
}

static char *explain(const struct dial *dial)
{
    const struct endpoint *const proxy = &dial->upstream.proxy;
    const int status = dial->tunnel_status;
    const char *const error = uv_strerror(dial->result.error);
    char *const cause =
        dial->route == ROUTE_DIRECT ? memory_copy_text(error)
        : status == 0
            ? text_format("upstreamProxy, %s:%u, failed: %s", proxy->host, proxy->port, error)
            : text_format("upstreamProxy, %s:%u, answered with status %d%s", proxy->host,
                          proxy->port, status,
                          status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED
                              ? ", so the user must put the right login in its URL"
                              : "");
    char *const failure = dial_explain_failure(&dial->target, cause);
    free(cause);
    return failure;
}

static void finish(struct dial *dial)
{
    if (dial->result.socket == NULL && dial->result.refusal == NULL) {
        dial->result.failure = explain(dial);
    }
    dial_cancel(dial);
    dial->observer->on_dialled(dial->observer, &dial->result);
}

static void on_attempt_over(uv_timer_t *timer)
{
    struct dial *const dial = CONTAINER_OF(timer, struct dial, timer);
    abandon_attempt(dial);
    try_next(dial);
}

static void wait_for_attempt(struct dial *dial, uint64_t timeout_ms, int error)
{
    dial->result.error = error;
    uv_timer_start(&dial->timer, on_attempt_over, timeout_ms, 0);
}

static void refuse_because(struct dial *dial, const char *cause)
{
    free(dial->result.refusal);
    dial->result.refusal = refusal_word(&dial->target, cause, dial->rules->allow_options);
}

static void on_answer(struct answer_waiter *waiter, const char *cause)
{
    struct dial *const dial = CONTAINER_OF(waiter, struct dial, waiter);
    dial->is_waiting = false;
    if (cause != NULL) {
        refuse_because(dial, cause);
        wait_for_attempt(dial, 0, UV_EACCES);
    } else {
        go_outside(dial);
    }
}

/* Asks the user if that is all that the dial lacks, and returns whether it now waits. A dial asks
 * once, so the question's timeout bounds it. */
static bool wait_for_answer(struct dial *dial)
{
    struct asker *const asker = dial->observer->asker;
    if (!dial->needs_answer || dial->has_waited || asker == NULL) {
        return false;
    }
    dial->has_waited = true;
    dial->waiter = (struct answer_waiter){.on_answer = on_answer,
                                          .may_be_anothers = dial->observer->may_be_anothers};
    const char *const cause = asker->ask(asker, &dial->target, &dial->waiter);
    dial->is_waiting = cause == NULL;
    if (dial->is_waiting) {
        uv_timer_stop(&dial->timer);
    } else {
        refuse_because(dial, cause);
    }
    return dial->is_waiting;
}

static void succeed(struct dial *dial)
{
    const struct address *const address = &dial->addresses.items[dial->tried - 1];
    dial->result = (struct dial_result){.socket = dial->socket};
    if (dial->source == NULL) {
        dial->result.destination =
            (struct destination){dial->target, *address, dial->route != ROUTE_DIRECT};
    }
    if (dial->route == ROUTE_GATEWAY) {
        dial->result.gateway_login = dial->upstream.login != NULL ? dial->upstream.login : "";
    }
    dial->socket = NULL;
    finish(dial);
}

static void on_tunnel_answer(struct tunnel *tunnel, int status)
{
    struct dial *const dial = CONTAINER_OF(tunnel, struct dial, tunnel);
    if (status < 0) {
        wait_for_attempt(dial, 0, status);
    } else if (status >= HTTP_STATUS_OK && status < HTTP_STATUS_MULTIPLE_CHOICES) {
        succeed(dial);
    } else if (dial->observer->takes_gateway &&
               status != HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED) {
        dial->route = ROUTE_GATEWAY;
        dial->tried--;
        wait_for_attempt(dial, 0, UV_EPROTO);
    } else {
        dial->tunnel_status = status;
        dial->result.error = UV_EPROTO;
        finish(dial);
    }
}

static void on_connected(uv_connect_t *request, int status)
{
    const bool abandoned = uv_is_closing((uv_handle_t *)request->handle);
    struct dial *const dial = request->data;
    free(request);
    if (abandoned) {
        return;
    }
    if (status != 0) {
        wait_for_attempt(dial, 0, status);
    } else if (dial->route == ROUTE_TUNNEL) {
        dial->tunnel.on_answer = on_tunnel_answer;
        status = tunnel_request(&dial->tunnel, dial->socket, &dial->target, dial->upstream.login);
        wait_for_attempt(dial, status == 0 ? PATIENCE_MS : 0, status == 0 ? UV_ETIMEDOUT : status);
    } else {
        succeed(dial);
    }
}

static const struct endpoint *next_hop(const struct dial *dial)
{
    return dial->route == ROUTE_DIRECT ? &dial->target : &dial->upstream.proxy;
}

static void connect_to(struct dial *dial, const struct address *address)
{
    const union socket_address name = address_to_socket(address, next_hop(dial)->port);
    uv_connect_t *const request = memory_zeroed(sizeof *request);
    request->data = dial;
    int status = tcp_open(&dial->socket, dial->source, name.any.sa_family);
    if (status == 0) {
        status = uv_tcp_connect(request, dial->socket, &name.any, on_connected);
    }
    if (status != 0) {
        free(request);
        wait_for_attempt(dial, 0, status);
    } else {
        const bool is_last = dial->tried == dial->addresses.count;
        wait_for_attempt(dial, is_last ? PATIENCE_MS : ATTEMPT_MS, UV_ETIMEDOUT);
    }
}

/* It is a refusal only if no address at all was allowed. The rules may be gone by the time that it
 * is reported, so it is put into words now. */
static bool is_allowed(struct dial *dial, const struct address *address)
{
    const bool is_own = address != NULL && dial->addresses.is_own[dial->tried - 1];
    const struct host_ruling ruling =
        hostname_rules_judge_found(dial->rules, &dial->target, address, is_own);
    if (ruling.verdict == HOST_ALLOWED) {
        free(dial->result.refusal);
        dial->result.refusal = NULL;
        dial->needs_answer = false;
    } else if (dial->tried <= 1) {
        free(dial->result.refusal);
        dial->needs_answer = ruling.verdict == HOST_ASKS;
        dial->result.refusal = refusal_explain(&dial->target, ruling);
    }
    return ruling.verdict == HOST_ALLOWED;
}

static void try_next(struct dial *dial)
{
    while (dial->tried < dial->addresses.count) {
        const struct address *const address = &dial->addresses.items[dial->tried++];
        if (dial->source != NULL || dial->route != ROUTE_DIRECT || is_allowed(dial, address)) {
            connect_to(dial, address);
            return;
        }
    }
    if (dial->source != NULL && dial->rules != NULL) {
        go_outside(dial);
    } else if (!wait_for_answer(dial)) {
        finish(dial);
    }
}

static void on_found(struct lookup_observer *observer, const struct address_list *found, int error)
{
    struct dial *const dial = CONTAINER_OF(observer, struct dial, lookup_observer);
    dial->lookup = NULL;
    dial->addresses = *found;
    wait_for_attempt(dial, 0, error != 0 ? error : UV_EAI_NODATA);
}

/* Its first attempt is on the loop's next turn. */
static struct dial *create(struct dial_observer *observer)
{
    struct dial *const dial = memory_zeroed(sizeof *dial);
    dial->observer = observer;
    dial->lookup_observer.on_found = on_found;
    uv_timer_init(uv_default_loop(), &dial->timer);
    wait_for_attempt(dial, 0, UV_EAI_AGAIN);
    return dial;
}

static struct address_list loopback_addresses(void)
{
    return (struct address_list){.items = {address_loopback4, address_loopback6}, .count = 2};
}

/* The first attempt outside is on the loop's next turn, or after the lookup. */
static void go_outside(struct dial *dial)
{
    dial->source = NULL;
    dial->addresses.count = 0;
    dial->tried = 0;
    wait_for_attempt(dial, 0, UV_EAI_AGAIN);
    if (!is_allowed(dial, NULL)) {
        wait_for_answer(dial);
        return;
    }
    if (dial->may_chain && upstream_carries(&dial->rules->upstream, &dial->target)) {
        dial->route = ROUTE_TUNNEL;
        dial->upstream = upstream_copy(&dial->rules->upstream);
    }
    const struct endpoint *const target = next_hop(dial);
    if (target->is_address) {
        dial->addresses = (struct address_list){.items = {target->address}, .count = 1};
    } else if (endpoint_is_localhost(target)) {
        dial->addresses = loopback_addresses();
    } else if ((dial->lookup = lookup_start(target->host, &dial->lookup_observer)) != NULL) {
        wait_for_attempt(dial, PATIENCE_MS, UV_EAI_AGAIN);
    }
}

struct dial *dial_outside(const struct hostname_rules *rules, const struct endpoint *target,
                          struct dial_observer *observer)
{
    struct dial *const dial = create(observer);
    dial->rules = rules;
    dial->target = *target;
    go_outside(dial);
    return dial;
}

struct dial *dial_for_proxy(const struct hostname_rules *rules, struct socket_source *source,
                            const struct endpoint *target, struct dial_observer *observer)
{
    const bool tries_inside = rules->everything && host_is_local(target);
    struct dial *const dial =
        tries_inside ? dial_inside(source, target->port, observer) : create(observer);
    dial->rules = rules;
    dial->target = *target;
    dial->may_chain = true;
    if (!tries_inside) {
        go_outside(dial);
    }
    return dial;
}

struct dial *dial_inside(struct socket_source *source, uint16_t port,
                         struct dial_observer *observer)
{
    struct dial *const dial = create(observer);
    dial->source = source;
    dial->target.port = port;
    dial->addresses = loopback_addresses();
    return dial;
}

char *dial_explain_failure(const struct endpoint *target, const char *cause)
{
    return text_format("The sandbox allows %s:%u, but it cannot be reached: %s.", target->host,
                       target->port, cause);
}
