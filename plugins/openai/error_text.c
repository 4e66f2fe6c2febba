#include "error_text.h"

#include "json_parts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CODE_MAX = 80 };

static struct error_text explain_network(const struct config *config, const struct outcome *outcome)
{
    const struct url *const hop = config_first_hop(config);
    const struct {
        const char *what;
        const char *where;
        const char *cure;
    } stages[] = {
        [STAGE_LOOKUP] = {"cannot look up", hop->host,
                          "check the name and this machine's DNS, or set proxy"},
        [STAGE_CONNECT] = {"cannot connect to", hop->authority,
                           "check the network and the firewall, and base_url and proxy"},
        [STAGE_PROXY] = {"no passage through the proxy", hop->authority,
                         "check proxy, its USER:PASSWORD, and that it allows base_url's host"},
        [STAGE_TLS] = {"TLS failed with", config->service.authority,
                       "check base_url, the clock and any client_certificate, and name a private "
                       "authority in ca_file"},
        [STAGE_HTTP] = {"no reply from", config->service.authority,
                        "check base_url, and whatever lies between this machine and it; a service "
                        "that wants another client_certificate also just hangs up"},
    };
    struct error_text error_text = {.cure = stages[outcome->stage].cure, .passing = true};
    snprintf(error_text.problem, sizeof error_text.problem, "%s %s: %.150s",
             stages[outcome->stage].what, stages[outcome->stage].where, outcome->cause);
    return error_text;
}

/* Writes " CODE", or nothing. The rest is not parsed: it can quote the key, and a parser's copies
 * are not wiped. */
static void find_code(const struct net_buffer *body, char *text, size_t size)
{
    struct bytes part = {net_buffer_bytes(body), body->length};
    json_parts_find(part, (const char *const[]){"error"}, &part, 1);
    json_parts_find(part, (const char *const[]){"code"}, &part, 1);
    json_t *const value = json_parts_parse(part);
    const char *const code = json_string_value(value);
    if (code != NULL && code[strspn(code, "abcdefghijklmnopqrstuvwxyz_")] == '\0') {
        snprintf(text, size, " %s", code);
    }
    json_decref(value);
}

static const char *cure_for_refusal(const char *code)
{
    if (strcmp(code, " tunnel_active_organization_required") == 0) {
        return "set organization_id in openai.json, and restart";
    }
    if (strcmp(code, " invalid_api_key") == 0) {
        return "use an API key that is not revoked, saved whole with no quotes or NAME=, and "
               "restart";
    }
    /* The service has no other status for a tunnel that does not exist. */
    return "check tunnel_id, use an API key that has Tunnels Read and Use for that tunnel, and "
           "restart";
}

struct error_text error_text_explain(const struct config *config, const struct outcome *outcome)
{
    const unsigned status = outcome->status;
    if (status == 0) {
        return explain_network(config, outcome);
    }
    char code[CODE_MAX] = "";
    find_code(outcome->body, code, sizeof code);
    struct error_text error_text = {.cure = "check tunnel_id and base_url"};
    const char *what = "the service refused the call";
    if (status == 401 || status == 403) {
        what = "key refused";
        error_text.cure = cure_for_refusal(code);
    } else if (status == 404) {
        what = "tunnel not found";
        const char *const last = strrchr(config->service.path, '/');
        if (last != NULL && strcmp(last, "/v1") == 0) {
            error_text.cure = "remove /v1 from the end of base_url, since Sonbal adds it";
        }
    } else if (status / 100 == 3) {
        what = "the service sent a redirect, which is never followed";
        error_text.cure = "set base_url to the final address";
    } else if (status == 408 || status == 429 || status >= 500) {
        what = "the service is busy or failing";
        error_text.cure = "try again later";
        error_text.passing = true;
    } else if (status / 100 == 2) {
        what = "the reply is not the tunnel service's JSON";
        error_text.passing = true;
    }
    snprintf(error_text.problem, sizeof error_text.problem, "%s (HTTP %u%s)", what, status, code);
    return error_text;
}

bool state_line_set(struct state_line *line, const char *format, ...)
{
    const struct state_line before = *line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text, sizeof line->text, format, arguments);
    va_end(arguments);
    return strcmp(before.text, line->text) != 0;
}
