#include "host/layers/approvals/client_question.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/mcp/elicitation.h"
#include "host/layers/approvals/question.h"
#include "host/layers/events/events.h"

#include <stdlib.h>

struct form {
    const char *choices[4];
    enum approval_outcome outcomes[3];
    const char *legend;
};

static const struct form plain_form = {
    {"yes", "no"},
    {APPROVAL_APPROVED, APPROVAL_DENIED},
    "yes lets it go ahead, and no refuses it.",
};

static const struct form lasting_form = {
    {"yes", "always", "no"},
    {APPROVAL_APPROVED, APPROVAL_ALWAYS, APPROVAL_DENIED},
    "yes holds until this server ends, always saves it for this project, and no refuses it.",
};

struct client_question {
    struct elicitation_observer elicitation_observer;
    struct elicitation *elicitation;
    struct client_question_observer *observer; /* NULL once it is closed. */
    const struct form *form;
    char *id;
    char *root;
};

struct message {
    struct question_printer printer;
    struct buffer text;
};

static void add_line(struct question_printer *printer, enum tone tone, const char *line)
{
    (void)tone;
    buffer_printf(&CONTAINER_OF(printer, struct message, printer)->text, "%s\n", line);
}

void client_question_record_late(const char *id, const char *root, enum approval_outcome outcome)
{
    events_record("late_answer", root,
                  json_pack("{s:s,s:s,s:s}", "id", id, "answer", approval_outcome_names[outcome],
                            "by", approval_source_names[APPROVAL_BY_CLIENT]));
}

static void on_answer(struct elicitation_observer *observer, int choice)
{
    const struct client_question *const question =
        CONTAINER_OF(observer, struct client_question, elicitation_observer);
    const enum approval_outcome outcome =
        choice == ELICITATION_DECLINED ? APPROVAL_DENIED : question->form->outcomes[choice];
    if (question->observer != NULL) {
        question->observer->on_answer(question->observer, outcome);
    } else {
        client_question_record_late(question->id, question->root, outcome);
    }
}

static void on_forgotten(struct elicitation_observer *observer)
{
    struct client_question *const question =
        CONTAINER_OF(observer, struct client_question, elicitation_observer);
    free(question->id);
    free(question->root);
    free(question);
}

struct client_question *client_question_open(const json_t *question,
                                             struct client_question_observer *observer)
{
    if (!settings()->approvals.via_client) {
        return NULL;
    }
    struct client_question *const made = memory_allocate(sizeof *made);
    *made = (struct client_question){
        .elicitation_observer = {on_answer, on_forgotten},
        .observer = observer,
        .form = question_lasts(question) ? &lasting_form : &plain_form,
        .id = memory_copy_text(value_member(question, "id", "")),
        .root = memory_copy_text(value_member(question, "project", "")),
    };
    struct message message = {{add_line}, {0}};
    buffer_append_text(&message.text, "Sonbal's question ");
    question_print(question, &message.printer);
    made->elicitation = elicitation_open(message.text.data, made->form->choices, made->form->legend,
                                         &made->elicitation_observer);
    buffer_free(&message.text);
    return made;
}

void client_question_add_topic(struct client_question *question, uint64_t topic)
{
    if (question != NULL) {
        elicitation_add_topic(question->elicitation, topic);
    }
}

void client_question_close(struct client_question *question)
{
    if (question != NULL) {
        question->observer = NULL;
        elicitation_close(question->elicitation);
    }
}
