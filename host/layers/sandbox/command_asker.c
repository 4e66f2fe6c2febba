#include "host/layers/sandbox/command_asker.h"

#include "host/layers/events/events.h"
#include "host/layers/sandbox/access_question.h"

#include <stdlib.h>

/* A job can raise any number in its life, and only the open ones are kept. */
static void remember(struct command_asker *asker, const char *id, const char *target)
{
    if (strings_contain(&asker->ids, id)) {
        return;
    }
    struct strings ids = {0};
    struct strings targets = {0};
    for (size_t index = 0; index < asker->ids.count; index++) {
        if (access_question_is_open(asker->ids.items[index])) {
            strings_add(&ids, asker->ids.items[index]);
            strings_add(&targets, asker->targets.items[index]);
        }
    }
    strings_add(&ids, id);
    strings_add(&targets, target);
    command_asker_free(asker);
    asker->ids = ids;
    asker->targets = targets;
}

static const char *ask(struct asker *base, const struct endpoint *target,
                       struct answer_waiter *waiter)
{
    struct command_asker *const asker = CONTAINER_OF(base, struct command_asker, asker);
    struct access access = {ACCESS_HOST, .value = text_format("%s:%u", target->host, target->port)};
    struct strings details = {0};
    strings_add_once(&details,
                     waiter->may_be_anothers ? "(or another command that is running)" : NULL);
    json_t *const sender = events_sender(asker->work);
    const struct access_request request = {.access = &access,
                                           .details = &details,
                                           .arguments = &asker->work->arguments,
                                           .sender = sender,
                                           .topic = asker->work->serial};
    char id[APPROVAL_ID_LENGTH + 1];
    const char *const cause = access_question_ask(asker->sandbox, &request, waiter, id);
    if (cause == NULL) {
        remember(asker, id, access.value);
    }
    json_decref(sender);
    strings_free(&details);
    access_free(&access);
    return cause;
}

void command_asker_open(struct command_asker *asker, const struct work *work,
                        struct root_sandbox *sandbox)
{
    *asker = (struct command_asker){.asker = {ask}, .work = work, .sandbox = sandbox};
}

void command_asker_describe(const struct command_asker *asker, struct result *result)
{
    for (size_t index = 0; index < asker->ids.count; index++) {
        const char *const id = asker->ids.items[index];
        if (access_question_is_open(id)) {
            const char *const target = asker->targets.items[index];
            char *const command = access_command(ACCESS_HOST, target, asker->work->root);
            result_note(result,
                        "The user's approval to connect to %s is pending%s. The user answers with "
                        "`sonbal approve %s`, or allows it for good with: %s",
                        target, asker->work->settled ? "; once it is given, run this again" : "",
                        id, command);
            free(command);
        }
    }
}

void command_asker_free(struct command_asker *asker)
{
    strings_free(&asker->ids);
    strings_free(&asker->targets);
}
