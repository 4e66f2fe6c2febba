#include "host/cli/init/upstream_proxy.h"

#include "host/base/json/value.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

/* Returns the first of the variables that is set and not empty, or NULL; and gives its value. */
static const char *find_variable(const char *const *names, const char **value)
{
    for (; *names != NULL; names++) {
        const char *const found = getenv(*names);
        if (found != NULL && found[0] != '\0') {
            *value = found;
            break;
        }
    }
    return *names;
}

static void add_bypasses(struct upstream *upstream)
{
    const char *list = "";
    const char *const name = find_variable((const char *[]){"no_proxy", "NO_PROXY", NULL}, &list);
    struct strings entries = {0};
    upstream_split_bypasses(list, &entries);
    for (size_t index = 0; index < entries.count; index++) {
        const char *const problem = upstream_add_bypass(upstream, entries.items[index]);
        if (problem != NULL) {
            log_warning("\"%.80s\" in %s is left out: %s", entries.items[index], name, problem);
        }
    }
    strings_free(&entries);
}

bool upstream_proxy_offer(const struct setup *setup)
{
    const char *value = "";
    const char *const name =
        find_variable((const char *[]){"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY",
                                       "all_proxy", "ALL_PROXY", NULL},
                      &value);
    const struct policy *const policy = name != NULL ? setup_policy(setup) : NULL;
    if (policy == NULL || upstream_is_set(&policy->upstream)) {
        return name == NULL || policy != NULL;
    }
    /* curl takes a value with no scheme for an HTTP proxy. */
    char *const url = text_format("%s%s", strstr(value, "://") == NULL ? "http://" : "", value);
    struct upstream upstream = {0};
    struct offer offer = {0};
    const char *const problem = text_is_valid(bytes_of_text(url))
                                    ? upstream_set_url(&upstream, url)
                                    : "it is not UTF-8; write each odd byte as %XX";
    if (problem != NULL) {
        log_warning("the sandbox cannot use the proxy in %s: %s", name, problem);
    } else {
        add_bypasses(&upstream);
        offer.general =
            json_pack("{s:s,s:o*}", "upstreamProxy", url, "upstreamNoProxy",
                      upstream.bypasses.count > 0 ? value_of_texts(&upstream.bypasses) : NULL);
        strings_take(&offer.lines,
                     text_format("reach allowed hosts through the proxy %s:%u from %s, as those of "
                                 "every project then do%s",
                                 upstream.proxy.host, upstream.proxy.port, name,
                                 upstream.login != NULL
                                     ? "; its password is saved in that file, which commands "
                                       "cannot read"
                                     : ""));
    }
    upstream_free(&upstream);
    free(url);
    return setup_offer(setup, offer);
}
