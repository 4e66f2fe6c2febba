/* Records a push that the host's git is about to make, and asks the user first if it must. */
#include "host/layers/approvals/approval.h"
#include "host/layers/events/events.h"
#include "host/layers/events/redact.h"
#include "host/layers/host_tools/relay/caller.h"

#include <stdlib.h>

enum { WORD_REASON, WORD_REMOTE, WORD_URL, WORD_LINES };

struct push {
    struct service service;
    struct approval_observer observer;
    struct approval *approval;
    struct caller *caller;
};

static struct strings lines_of(const struct caller *caller)
{
    return (struct strings){caller->words.items + WORD_LINES, caller->words.count - WORD_LINES};
}

static void conclude(struct caller *caller, const char *refusal)
{
    const struct strings lines = lines_of(caller);
    json_t *const fields =
        json_pack("{s:s,s:o,s:o,s:o}", "tool", "git push", "remote",
                  redact_text(caller->words.items[WORD_REMOTE]), "url",
                  redact_text(caller->words.items[WORD_URL]), "argv", events_arguments(&lines));
    if (refusal != NULL) {
        caller_say(caller, "the push was refused: %s", refusal);
        json_object_update_new(fields, json_pack("{s:s,s:o}", "status", "push_refused", "reason",
                                                 redact_text(refusal)));
    }
    caller_record(caller, refusal != NULL ? "refusal" : "git_push", fields);
    caller_finish(caller, refusal != NULL ? STATUS_REFUSED : EXIT_SUCCESS);
}

static void on_answer(struct approval_observer *observer, const char *refusal)
{
    struct push *const push = CONTAINER_OF(observer, struct push, observer);
    conclude(push->caller, refusal);
    free(push);
}

static void on_hangup(struct service *service)
{
    approval_withdraw(CONTAINER_OF(service, struct push, service)->approval);
}

void serve_push(struct caller *caller)
{
    char *const *const words = caller->words.items;
    if (words[WORD_REASON][0] == '\0') {
        conclude(caller, NULL);
        return;
    }
    struct push *const push = memory_allocate(sizeof *push);
    *push = (struct push){{.on_hangup = on_hangup}, {.on_answer = on_answer}, NULL, caller};
    const struct strings lines = lines_of(caller);
    struct strings command = {0};
    strings_add_all(&command, (const char *[]){"git", "push", words[WORD_URL], NULL});
    const struct question question = {
        .kind = QUESTION_CALL,
        .root = caller->relay->root.path,
        .reason = words[WORD_REASON],
        .arguments = &command,
        .title = "push this with your login?",
        .details = &lines,
        .sender = caller->sender,
        .topic = caller->topic,
    };
    push->approval = approval_ask(&question, &push->observer);
    caller->service = &push->service;
    caller_say(caller,
               "the push waits for the user's approval (%s), because %s; the user answers with "
               "`sonbal approvals --watch`",
               approval_id(push->approval), words[WORD_REASON]);
    strings_free(&command);
}
