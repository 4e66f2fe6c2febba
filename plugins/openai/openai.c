/* The connector for OpenAI's Secure MCP Tunnel. On a thread of its own:
 *
 *   poller -> commands -> the host -> commands -> outbox
 *
 * The poller and the outbox call the service through links, whose transfers are libcurl's. */
#include "diagnose.h"
#include "poller.h"

#include <stdlib.h>

/* Less than the host waits for a stop. */
enum { FLUSH_MS = 250 };

struct tunnel {
    const struct sonbal_host *host;
    struct config config;
    struct lookup lookup;
    struct commands commands;
    struct poller poller;
    struct net_task review;
    uv_timer_t flush; /* Runs while a stop waits for the last answers. */
};

static void end_flush(uv_timer_t *timer)
{
    struct tunnel *const tunnel = timer->data;
    uv_timer_stop(&tunnel->flush);
    tunnel->host->stopped(tunnel->host);
}

static void review(void *owner)
{
    struct tunnel *const tunnel = owner;
    poller_resume(&tunnel->poller);
    if (uv_is_active((uv_handle_t *)&tunnel->flush) && tunnel->commands.count == 0) {
        end_flush(&tunnel->flush);
    }
}

static void on_ready(void *owner, sonbal_client client)
{
    (void)client;
    review(owner);
}

static void on_stop(void *owner)
{
    struct tunnel *const tunnel = owner;
    poller_close(&tunnel->poller);
    uv_timer_start(&tunnel->flush, end_flush, FLUSH_MS, 0);
    review(tunnel);
}

static void destroy(void *loop)
{
    struct tunnel *const tunnel = net_loop_join(loop);
    if (tunnel->commands.count > 0) {
        net_log(tunnel->host, SONBAL_LOG_WARNING, "stopping with answers undelivered: %zu",
                tunnel->commands.count);
    }
    poller_close(&tunnel->poller);
    commands_close(&tunnel->commands);
    lookup_close(&tunnel->lookup);
    net_loop_destroy(loop);
    config_free(&tunnel->config);
    free(tunnel);
}

static bool configure(struct config *config, const struct sonbal_host *host,
                      const struct sonbal_settings *settings)
{
    const bool valid = config_read(config, host, settings);
    struct key_fault fault;
    if (!config_take_key(config, host, settings, &fault)) {
        net_log(host, SONBAL_LOG_ERROR, "%s; %s", fault.problem, fault.cure);
        return false;
    }
    return valid;
}

static enum sonbal_result start(const struct sonbal_host *host,
                                const struct sonbal_settings *settings, void **state)
{
    static const struct net_loop_events events = {command_on_reply, command_on_notification,
                                                  on_ready, on_stop};
    struct tunnel *const tunnel = net_allocate(sizeof *tunnel);
    struct net_loop *loop = NULL;
    sonbal_client client = 0;
    if (configure(&tunnel->config, host, settings) &&
        host->client_open(host, SONBAL_TRANSPORT_RELAY, &client) == SONBAL_OK) {
        loop = net_loop_create(&events, tunnel);
        if (loop == NULL) {
            net_log(host, SONBAL_LOG_ERROR,
                    "cannot make an event loop; raise the limit on open files");
        }
    }
    if (loop == NULL) {
        config_free(&tunnel->config);
        free(tunnel);
        return SONBAL_FAILED;
    }
    net_loop_count_mail(loop, host);
    uv_timer_init(net_loop_uv(loop), &tunnel->flush);
    tunnel->flush.data = tunnel;
    tunnel->host = host;
    tunnel->lookup = (struct lookup){.loop = loop, .config = &tunnel->config};
    tunnel->review = (struct net_task){.run = review, .owner = tunnel};
    commands_init(&tunnel->commands, host, client, &tunnel->lookup, &tunnel->review);
    poller_init(&tunnel->poller, host, &tunnel->lookup, &tunnel->commands);
    net_loop_defer(loop, &tunnel->review);
    if (settings->checking) {
        /* Any poll would take commands that are meant for the tunnel's real server. */
        poller_close(&tunnel->poller);
        net_log(host, SONBAL_LOG_INFO,
                "a check does not join the tunnel; `sonbal doctor --connector openai` tests the "
                "way to it");
    } else {
        /* The first poll may be held for its whole time, and only its reply proves the key. */
        net_log(host, SONBAL_LOG_INFO, "connecting to %s", tunnel->config.service.authority);
        host->set_state(host, SONBAL_STATE_CONNECTING, "connecting");
    }
    if (!net_loop_start(loop)) {
        net_log(host, SONBAL_LOG_ERROR, "cannot start a thread; raise the limit on processes");
        destroy(loop);
        return SONBAL_FAILED;
    }
    *state = loop;
    return SONBAL_OK;
}

SONBAL_CONNECTOR(.name = "openai", .summary = "ChatGPT, through OpenAI's Secure MCP Tunnel",
                 .start = start, .on_reply = net_loop_on_reply,
                 .on_notification = net_loop_on_notification, .on_ready = net_loop_on_ready,
                 .stop = net_loop_on_stop, .destroy = destroy, .diagnose = diagnose);
