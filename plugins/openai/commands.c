#include "commands.h"

#include "post.h"

#include <stdlib.h>
#include <string.h>

/* Twice the most work slots, so that a ping still finds room when every slot is taken. */
enum { COMMANDS_MAX = 512 };

enum command_state {
    WORKING,   /* The host has it. */
    ABANDONED, /* The host still has it, but its deadline has passed. */
    ANSWERING, /* The outbox has it. */
};

struct command {
    struct commands *commands;
    enum command_state state;
    sonbal_request request;
    struct addressee addressee;
    uv_timer_t deadline;
    struct delivery delivery;
    unsigned closed_timers;
    LIST_ENTRY(command) place;
};

static void on_timer_closed(uv_handle_t *timer)
{
    struct command *const command = timer->data;
    if (++command->closed_timers == 2) {
        free(command);
    }
}

static void release(struct command *command)
{
    delivery_close(&command->delivery);
    addressee_free(&command->addressee);
    command->delivery.timer.data = command;
    uv_close((uv_handle_t *)&command->delivery.timer, on_timer_closed);
    uv_close((uv_handle_t *)&command->deadline, on_timer_closed);
}

static void finish(void *owner)
{
    struct command *const command = owner;
    struct commands *const commands = command->commands;
    char **const oldest = &commands->remembered[commands->oldest];
    if (*oldest != NULL) {
        json_object_del(commands->seen, *oldest);
        free(*oldest);
    }
    *oldest = command->addressee.request_id;
    command->addressee.request_id = NULL;
    commands->oldest = (commands->oldest + 1) % COMMANDS_REMEMBERED;
    commands->count--;
    LIST_REMOVE(command, place);
    release(command);
    net_loop_defer(commands->loop, commands->ended);
}

static void on_deadline(uv_timer_t *timer)
{
    struct command *const command = timer->data;
    const struct sonbal_host *const host = command->commands->host;
    net_log(host, SONBAL_LOG_WARNING, "the deadline of %s passed; %s",
            command->addressee.request_id,
            command->state == WORKING ? "its work is cancelled" : "its answer is dropped");
    if (command->state == WORKING) {
        command->state = ABANDONED;
        delivery_close(&command->delivery);
        host->abandon(host, command->request, SONBAL_ABANDON_CANCEL);
    } else {
        finish(command);
    }
}

static void answer(struct command *command, struct net_buffer post)
{
    command->state = ANSWERING;
    delivery_answer(&command->delivery, post);
}

void command_on_notification(void *owner, const struct sonbal_output *notification)
{
    struct command *const command = notification->context;
    (void)owner;
    delivery_notify(&command->delivery, post_notification(&command->addressee, notification));
}

void command_on_reply(void *owner, const struct sonbal_output *reply)
{
    struct command *const command = reply->context;
    (void)owner;
    if (command->state == ABANDONED || reply->status == SONBAL_STATUS_CANCELLED) {
        finish(command);
    } else {
        answer(command, post_reply(&command->addressee, reply));
    }
}

static bool submit(struct commands *commands, struct envelope *envelope, uint64_t left_ms)
{
    struct command *const command = net_allocate(sizeof *command);
    command->commands = commands;
    command->addressee = addressee_of(envelope);
    command->delivery = (struct delivery){.outbox = &commands->outbox,
                                          .to = &command->addressee,
                                          .finished = finish,
                                          .owner = command};
    uv_timer_init(net_loop_uv(commands->loop), &command->delivery.timer);
    uv_timer_init(net_loop_uv(commands->loop), &command->deadline);
    command->deadline.data = command;
    envelope->message.context = command;
    /* A deadline that is weeks away is as good as none. */
    envelope->message.timeout_ms = left_ms <= UINT32_MAX ? (uint32_t)left_ms : 0;
    const bool served = strcmp(envelope->channel, CONFIG_CHANNEL) == 0;
    const enum sonbal_result result =
        served ? commands->host->submit(commands->host, commands->client, &envelope->message,
                                        &command->request)
               : SONBAL_INVALID;
    if (result == SONBAL_BUSY) {
        release(command);
        return false;
    }
    LIST_INSERT_HEAD(&commands->live, command, place);
    commands->count++;
    json_object_set_new(commands->seen, envelope->request_id, json_true());
    if (left_ms != NO_TIMEOUT) {
        uv_timer_start(&command->deadline, on_deadline, left_ms, 0);
    }
    if (!served) {
        net_log(commands->host, SONBAL_LOG_WARNING,
                "refused command \"%.200s\": its channel is \"%.100s\", and only " CONFIG_CHANNEL
                " is served",
                envelope->request_id, envelope->channel);
        answer(command, post_wrong_channel(&command->addressee));
    } else if (result != SONBAL_OK) {
        commands->refused = true;
        answer(command,
               post_reply(&command->addressee, &(struct sonbal_output){.status = POST_NOT_RUN}));
    }
    return true;
}

bool commands_admit(struct commands *commands, struct bytes text, uint64_t received_at)
{
    struct envelope envelope;
    envelope_read(&envelope, text);
    const uint64_t waited = net_now() - received_at;
    const uint64_t timeout = envelope.timeout_ms;
    const char *fault = envelope.fault;
    if (fault == NULL && json_object_get(commands->seen, envelope.request_id) != NULL) {
        fault = "it was delivered before";
    } else if (fault == NULL && waited >= timeout) {
        fault = "its deadline has passed";
    }
    bool taken = true;
    if (fault != NULL) {
        net_log(commands->host, SONBAL_LOG_WARNING,
                "skipped command \"%.200s\" of type \"%.100s\": %s", envelope.request_id,
                envelope.type, fault);
    } else {
        taken = submit(commands, &envelope, timeout == NO_TIMEOUT ? timeout : timeout - waited);
    }
    envelope_free(&envelope);
    return taken;
}

bool commands_have_room(const struct commands *commands)
{
    return commands->count < COMMANDS_MAX;
}

void commands_init(struct commands *commands, const struct sonbal_host *host, sonbal_client client,
                   struct lookup *lookup, struct net_task *ended)
{
    commands->host = host;
    commands->client = client;
    commands->loop = lookup->loop;
    commands->ended = ended;
    commands->seen = json_object();
    outbox_init(&commands->outbox, host, lookup);
}

void commands_close(struct commands *commands)
{
    for (struct command *command = LIST_FIRST(&commands->live), *next; command != NULL;
         command = next) {
        next = LIST_NEXT(command, place);
        release(command);
    }
    outbox_close(&commands->outbox);
    for (size_t index = 0; index < COMMANDS_REMEMBERED; index++) {
        free(commands->remembered[index]);
    }
    json_decref(commands->seen);
}
