#include "host/core/mcp/progress.h"

#include "host/base/json/value.h"

#include <stdlib.h>
#include <uv.h>

enum { FIRST_SECONDS = 1, EVERY_SECONDS = 2 };

struct progress {
    uv_timer_t timer;
    const struct request *request;
    struct buffer token;
    unsigned seconds;
};

static void on_timer(uv_timer_t *timer)
{
    struct progress *const progress = CONTAINER_OF(timer, struct progress, timer);
    const struct request *const request = progress->request;
    struct buffer body = {0};
    buffer_printf(&body,
                  "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":{"
                  "\"progressToken\":%s,\"progress\":%u,\"message\":\"%s has waited %u s\"}}",
                  progress->token.data, progress->seconds, request->call.tool->name,
                  progress->seconds);
    progress->seconds += EVERY_SECONDS;
    request->exchange->on_notification(request->exchange, buffer_bytes(&body));
    buffer_free(&body);
}

void progress_start(struct request *request, const json_t *token)
{
    if (!json_is_integer(token) &&
        (!json_is_string(token) || json_string_length(token) > REQUEST_ID_BYTES_MAX)) {
        return;
    }
    struct progress *const progress = memory_allocate(sizeof *progress);
    *progress = (struct progress){.request = request, .seconds = FIRST_SECONDS};
    value_append(&progress->token, token);
    uv_timer_init(uv_default_loop(), &progress->timer);
    uv_timer_start(&progress->timer, on_timer, FIRST_SECONDS * 1000, EVERY_SECONDS * 1000);
    request->progress = progress;
}

static void on_closed(uv_handle_t *timer)
{
    struct progress *const progress = CONTAINER_OF(timer, struct progress, timer);
    buffer_free(&progress->token);
    free(progress);
}

void progress_stop(struct request *request)
{
    if (request->progress != NULL) {
        uv_close((uv_handle_t *)&request->progress->timer, on_closed);
        request->progress = NULL;
    }
}
