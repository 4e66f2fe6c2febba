#include "runtime/egress/unused_names.h"

#include <stdlib.h>

void unused_names_add(struct network *network, const char *host)
{
    struct proxy_listener *const newest = LIST_FIRST(&network->proxies);
    if (newest != NULL && newest->looked_up.count < REFUSALS_MAX) {
        strings_add_once(&newest->looked_up, host);
    }
}

void unused_names_remove(struct network *network, const char *host)
{
    struct proxy_listener *each = NULL;
    LIST_FOREACH(each, &network->proxies, link)
    {
        if (strings_contain(&each->looked_up, host)) {
            strings_add_once(&each->connected_to, host);
        }
    }
}

/* Whether the rules allow the host, or would ask about it, on a web port or on one that they name.
 */
static bool has_open_port(const struct hostname_rules *rules, struct endpoint host)
{
    for (size_t index = 0; index < rules->count + COUNT_OF(web_ports); index++) {
        host.port = index < rules->count ? rules->items[index].pattern.port
                                         : web_ports[index - rules->count];
        const enum host_verdict verdict =
            host.port != 0 ? hostname_rules_judge(rules, &host, NULL).verdict : HOST_UNLISTED;
        if (verdict == HOST_ALLOWED || verdict == HOST_ASKS) {
            return true;
        }
    }
    return false;
}

static void report(struct proxy_listener *proxy_listener, const char *name)
{
    const struct hostname_rules *const rules = &proxy_listener->network->rules;
    struct endpoint host;
    endpoint_parse(bytes_of_text(name), &host);
    if (endpoint_is_localhost(&host) || has_open_port(rules, host)) {
        char *const line =
            text_format("The sandbox gave %s a placeholder address, which serves only for TCP "
                        "connections from inside. A server must bind to localhost instead.",
                        name);
        proxy_note_unreachable(proxy_listener, line);
        free(line);
    } else {
        char *const line = refusal_explain(&host, hostname_rules_judge(rules, &host, NULL));
        proxy_note_refusal(proxy_listener, &host, line);
        free(line);
    }
}

void unused_names_report(struct proxy_listener *proxy_listener)
{
    for (size_t index = 0; index < proxy_listener->looked_up.count; index++) {
        const char *const name = proxy_listener->looked_up.items[index];
        if (!strings_contain(&proxy_listener->connected_to, name)) {
            report(proxy_listener, name);
        }
    }
    strings_free(&proxy_listener->looked_up);
    strings_free(&proxy_listener->connected_to);
}
