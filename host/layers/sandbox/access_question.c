#include "host/layers/sandbox/access_question.h"

#include "host/base/json/value.h"
#include "host/layers/approvals/approval.h"
#include "host/layers/sandbox/access_edit.h"
#include "host/layers/sandbox/answers.h"
#include "host/layers/sandbox/root_table.h"
#include "net/handle.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"

#include <stdlib.h>
#include <string.h>

/* More than this would bury the one that matters. */
enum { QUESTIONS_MAX = 16, SAVING_MS = 15 * 1000 };

/* Whoever waits is told once an "always" is in the file, or after this long on a slow disk. */
enum { PATIENCE_MS = 40 };

/* Writes an "always" to sandbox.json. The last three members are the worker's. */
struct saving {
    struct offload offload;
    uv_timer_t patience;
    struct access_question *question;
    struct access access;
    char *root;
    char *problem;
};

/* It lasts until its outcome, and after a yes for as long as that holds. Its root is in use, and so
 * is kept and watched, while it is open or being saved. */
struct access_question {
    LIST_ENTRY(access_question) link;
    struct approval_observer observer;
    struct approval *approval;
    char id[APPROVAL_ID_LENGTH + 1];
    bool is_open;
    struct root_sandbox *sandbox;
    char *root;
    struct access access;
    LIST_HEAD(, answer_waiter) waiters;
    struct root_sandbox_waiter rereading;
};

static LIST_HEAD(, access_question) questions;
static bool is_disabled;

void access_questions_disable(void)
{
    is_disabled = true;
}

static void release(struct access_question *question)
{
    LIST_REMOVE(question, link);
    access_free(&question->access);
    free(question->root);
    free(question);
}

static void tell_waiters(struct access_question *question, const char *cause)
{
    question->is_open = false;
    while (!LIST_EMPTY(&question->waiters)) {
        struct answer_waiter *const waiter = LIST_FIRST(&question->waiters);
        LIST_REMOVE(waiter, link);
        waiter->on_answer(waiter, cause);
    }
}

static void forget_yes(struct access_question *question)
{
    answers_remove(question->id);
    struct root_sandbox *const sandbox = root_table_find(question->root);
    if (sandbox != NULL && sandbox->policy_files.has_policy) {
        root_sandbox_update(sandbox);
    }
    release(question);
}

static void on_revoked(struct approval_observer *observer)
{
    forget_yes(CONTAINER_OF(observer, struct access_question, observer));
}

/* The file's own rule is in force now, and removing that must close the access again. */
static void on_reread(struct root_sandbox_waiter *waiter, const char *fault)
{
    struct access_question *const question =
        CONTAINER_OF(waiter, struct access_question, rereading);
    (void)fault;
    approval_confirm(question->approval, NULL);
    forget_yes(question);
}

static void save(struct offload *offload)
{
    struct saving *const saving = CONTAINER_OF(offload, struct saving, offload);
    struct global_file file;
    bool changed = false;
    free(saving->problem);
    saving->problem = global_file_open(&file, false);
    offload->retry = file.is_busy;
    if (saving->problem == NULL) {
        saving->problem = access_edit_add(&file.document, &saving->access, saving->root, &changed);
    }
    if (saving->problem == NULL && changed) {
        saving->problem = global_file_save(&file);
    }
    global_file_close(&file);
}

static void on_saved(struct offload *offload, bool timed_out)
{
    struct saving *const saving = CONTAINER_OF(offload, struct saving, offload);
    struct access_question *const question = saving->question;
    struct root_sandbox *const sandbox = question->sandbox;
    const char *const problem = timed_out ? "the disk did not answer in time" : saving->problem;
    uv_timer_stop(&saving->patience);
    tell_waiters(question, NULL);
    if (problem != NULL) {
        log_warning("%s is approved only until this server ends: %s", question->id, problem);
        approval_confirm(question->approval, problem);
    } else {
        question->rereading.on_prepared = on_reread;
        root_sandbox_prepare(sandbox, &question->rereading);
    }
    sandbox->users--;
}

static void release_saving(struct offload *offload)
{
    struct saving *const saving = CONTAINER_OF(offload, struct saving, offload);
    access_free(&saving->access);
    free(saving->root);
    free(saving->problem);
    net_close_and_free((uv_handle_t *)&saving->patience, saving);
}

static void on_impatient(uv_timer_t *timer)
{
    tell_waiters(CONTAINER_OF(timer, struct saving, patience)->question, NULL);
}

static void start_saving(struct access_question *question)
{
    struct saving *const saving = memory_allocate(sizeof *saving);
    *saving = (struct saving){
        .offload = {.run = save, .done = on_saved, .release = release_saving},
        .question = question,
        .access = access_copy(&question->access),
        .root = memory_copy_text(question->root),
    };
    question->sandbox->users++;
    uv_timer_init(uv_default_loop(), &saving->patience);
    uv_timer_start(&saving->patience, on_impatient, PATIENCE_MS, 0);
    offload_perform(&saving->offload, SAVING_MS);
}

static const char said_no[] = "the user said no, and is not asked again";

static void on_answer(struct approval_observer *observer, const char *refusal)
{
    static const char *const causes[] = {
        [APPROVAL_DENIED] = said_no,
        [APPROVAL_TIMED_OUT] = "the question timed out, since nobody answered it",
        [APPROVAL_WITHDRAWN] = "the server is shutting down",
        [APPROVAL_FAILED] = "the question could not be stored in Sonbal's state folder",
    };
    struct access_question *const question =
        CONTAINER_OF(observer, struct access_question, observer);
    struct root_sandbox *const sandbox = question->sandbox;
    const enum approval_outcome outcome = observer->outcome;
    question->is_open = false;
    if (outcome <= APPROVAL_DENIED) {
        answers_add(question->root, &question->access, question->id, refusal == NULL);
        root_sandbox_update(sandbox);
    }
    /* An "always" holds as a plain yes until it is saved. */
    if (outcome == APPROVAL_ALWAYS) {
        start_saving(question);
    } else {
        tell_waiters(question, causes[outcome]);
    }
    if (refusal != NULL) {
        release(question);
    }
    sandbox->users--;
}

static json_t *describe(const struct access *access)
{
    json_t *const subject = json_pack("{s:o}", "access", value_of_text(access->value));
    if (access->kind == ACCESS_HOST) {
        struct endpoint target;
        const bool is_wildcard = access->value[0] == '*';
        endpoint_parse(bytes_of_text(access->value + (is_wildcard ? 2 : 0)), &target);
        json_object_set_new(subject, "host",
                            json_sprintf("%s%s", is_wildcard ? "*." : "", target.host));
        json_object_set_new(subject, "port",
                            target.port != 0 ? json_integer(target.port) : json_null());
    } else if (access->kind == ACCESS_PORT) {
        json_object_set_new(subject, "port", json_integer(access->port));
    } else {
        json_object_set_new(subject, "path", value_of_text(access->real));
    }
    return subject;
}

static struct access_question *start(struct root_sandbox *sandbox,
                                     const struct access_request *request)
{
    static const enum question_kind kinds[] = {
        [ACCESS_HOST] = QUESTION_HOST,
        [ACCESS_READ] = QUESTION_READ,
        [ACCESS_WRITE] = QUESTION_WRITE,
        [ACCESS_PORT] = QUESTION_PORT,
    };
    struct access_question *const question = memory_zeroed(sizeof *question);
    question->observer = (struct approval_observer){on_answer, on_revoked, APPROVAL_PENDING};
    question->is_open = true;
    question->sandbox = sandbox;
    question->root = memory_copy_text(sandbox->root);
    question->access = access_copy(request->access);
    LIST_INSERT_HEAD(&questions, question, link);
    sandbox->users++;
    root_table_poll();

    char *const ability = access_describe(request->access);
    char *const title = text_format("let this project's commands %s?", ability);
    json_t *const subject = describe(request->access);
    question->approval = approval_ask(&(struct question){.kind = kinds[request->access->kind],
                                                         .root = sandbox->root,
                                                         .title = title,
                                                         .reason = request->reason,
                                                         .arguments = request->arguments,
                                                         .details = request->details,
                                                         .subject = subject,
                                                         .sender = request->sender,
                                                         .topic = request->topic},
                                      &question->observer);
    memcpy(question->id, approval_id(question->approval), sizeof question->id);
    json_decref(subject);
    free(title);
    free(ability);
    return question;
}

const char *access_question_ask(struct root_sandbox *sandbox, const struct access_request *request,
                                struct answer_waiter *waiter, char id[APPROVAL_ID_LENGTH + 1])
{
    if (is_disabled) {
        return "no rule allows it";
    }
    if (answers_refuse(sandbox->root, request->access)) {
        return said_no;
    }
    size_t open = 0;
    struct access_question *question = NULL;
    LIST_FOREACH(question, &questions, link)
    {
        open += question->is_open;
        if (question->is_open && question->sandbox == sandbox &&
            access_includes(&question->access, request->access)) {
            break;
        }
    }
    if (question != NULL) {
        approval_add_topic(question->approval, request->topic);
    } else if (open >= QUESTIONS_MAX) {
        return "too many questions already wait for the user, who was not asked";
    } else if (!answers_have_room()) {
        return "this server holds too many answers, so the user was not asked";
    } else {
        question = start(sandbox, request);
    }
    LIST_INSERT_HEAD(&question->waiters, waiter, link);
    memcpy(id, question->id, sizeof question->id);
    return NULL;
}

bool access_question_is_open(const char *id)
{
    const struct access_question *question = LIST_FIRST(&questions);
    while (question != NULL && !(question->is_open && strcmp(question->id, id) == 0)) {
        question = LIST_NEXT(question, link);
    }
    return question != NULL;
}

void access_questions_review(struct root_sandbox *sandbox)
{
    const struct policy *const policy = &sandbox->policy_files.policy;
    struct access_question *question = NULL;
    LIST_FOREACH(question, &questions, link)
    {
        if (!question->is_open || question->sandbox != sandbox) {
            continue;
        }
        char *const refusal = access_judge(&question->access, policy, sandbox->root);
        if (refusal != NULL || access_is_open(&question->access, policy, sandbox->root)) {
            approval_withdraw(question->approval);
            tell_waiters(question, NULL);
        }
        free(refusal);
    }
}
