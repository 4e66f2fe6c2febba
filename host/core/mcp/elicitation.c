#include "host/core/mcp/elicitation.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/mcp/progress.h"
#include "host/core/mcp/suspension.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    TOPICS_MAX = 16,
    CLOSED_MAX = 64, /* Closed questions whose late answers are still recognized. */
    /* A client gives up on a call that asks for input too often; the official one after 10 times.
     */
    ROUNDS_MAX = 8,
};

static const char field[] = "answer";

enum elicitation_state { ELICITATION_UNASKED, ELICITATION_ASKED, ELICITATION_REPLIED };

struct elicitation {
    TAILQ_ENTRY(elicitation) link;
    struct elicitation_observer *observer;
    struct secret id; /* Only the client that was asked learns it. */
    json_t *params;
    const char *const *choices;
    uint64_t topics[TOPICS_MAX]; /* The latest ones. */
    size_t topic_count;
    enum elicitation_state state;
    bool is_closed;
    /* Who was asked. The peer is only compared, and is NULL in the stateless revision. */
    const struct peer *peer;
    uint64_t session;
    uint64_t carrier;
};

/* A tool call whose client can show questions. */
struct carrier {
    TAILQ_ENTRY(carrier) link;
    uint64_t serial;
    struct request *request;       /* Holds the call, until its tool has answered. */
    struct suspension *suspension; /* Once it has asked for input. */
    struct suspension_observer observer;
    uint64_t digest; /* Of the tool and the arguments. */
    unsigned rounds;
};

static struct {
    TAILQ_HEAD(, elicitation) questions; /* The oldest first. */
    TAILQ_HEAD(, carrier) carriers;      /* The latest first. */
    size_t closed_count;
    uint64_t last_serial;
} all = {.questions = TAILQ_HEAD_INITIALIZER(all.questions),
         .carriers = TAILQ_HEAD_INITIALIZER(all.carriers)};

bool elicitation_is_declared(const json_t *capabilities)
{
    const json_t *const declared = json_object_get(capabilities, "elicitation");
    return json_is_object(declared) &&
           (json_object_size(declared) == 0 || json_object_get(declared, "form") != NULL);
}

struct elicitation *elicitation_open(const char *message, const char *const *choices,
                                     const char *legend, struct elicitation_observer *observer)
{
    struct strings names = {0};
    strings_add_all(&names, choices);
    struct elicitation *const question = memory_allocate(sizeof *question);
    *question = (struct elicitation){
        .observer = observer,
        .id = secret_make("question_"),
        .choices = choices,
        .params = json_pack("{s:s,s:{s:s,s:{s:{s:s,s:s,s:s,s:o}},s:[s]}}", "message", message,
                            "requestedSchema", "type", "object", "properties", field, "type",
                            "string", "title", "Your answer", "description", legend, "enum",
                            value_of_texts(&names), "required", field),
    };
    strings_free(&names);
    TAILQ_INSERT_TAIL(&all.questions, question, link);
    return question;
}

static bool has_topic(const struct elicitation *question, uint64_t topic)
{
    for (size_t index = 0; index < size_min(question->topic_count, TOPICS_MAX); index++) {
        if (question->topics[index] == topic) {
            return true;
        }
    }
    return false;
}

void elicitation_add_topic(struct elicitation *elicitation, uint64_t topic)
{
    if (!has_topic(elicitation, topic)) {
        elicitation->topics[elicitation->topic_count++ % TOPICS_MAX] = topic;
        elicitation_review();
    }
}

/* Takes the reference to `message`. */
static void send_before_reply(const struct request *request, json_t *message)
{
    char *const text = value_dump(message);
    request->exchange->on_notification(request->exchange, bytes_of_text(text));
    free(text);
}

static void forget(struct elicitation *question)
{
    TAILQ_REMOVE(&all.questions, question, link);
    all.closed_count--;
    question->observer->on_forgotten(question->observer);
    free(question);
}

static bool was_asked_of(const struct elicitation *question, const struct request *request)
{
    return question->state == ELICITATION_ASKED && question->peer == request->exchange->peer &&
           question->session == request->session;
}

void elicitation_close(struct elicitation *elicitation)
{
    const struct carrier *carrier = NULL;
    TAILQ_FOREACH (carrier, &all.carriers, link) {
        if (carrier->request != NULL && was_asked_of(elicitation, carrier->request)) {
            send_before_reply(carrier->request,
                              json_pack("{s:s,s:s,s:{s:s,s:s}}", "jsonrpc", "2.0", "method",
                                        "notifications/cancelled", "params", "requestId",
                                        elicitation->id.text, "reason", "it no longer waits"));
            break;
        }
    }
    json_decref(elicitation->params);
    elicitation->is_closed = true;
    all.closed_count++;
    struct elicitation *surplus = elicitation;
    if (elicitation->state == ELICITATION_ASKED) {
        surplus = all.closed_count > CLOSED_MAX ? TAILQ_FIRST(&all.questions) : NULL;
        while (surplus != NULL && !surplus->is_closed) {
            surplus = TAILQ_NEXT(surplus, link);
        }
    }
    if (surplus != NULL) {
        forget(surplus);
    }
}

/* The observer must not close a question from within this. */
static void take_result(struct elicitation *question, const json_t *result)
{
    const char *const answer =
        value_text(json_object_get(json_object_get(result, "content"), field));
    question->state = ELICITATION_REPLIED;
    if (value_member_is(result, "action", "decline")) {
        question->observer->on_answer(question->observer, ELICITATION_DECLINED);
    } else if (value_member_is(result, "action", "accept") && answer != NULL) {
        for (int index = 0; question->choices[index] != NULL; index++) {
            if (strcmp(question->choices[index], answer) == 0) {
                question->observer->on_answer(question->observer, index);
            }
        }
    }
    if (question->is_closed) {
        forget(question);
    }
}

void elicitation_take_response(const struct request *request, const json_t *message)
{
    const char *const id = value_text(request->id);
    struct elicitation *question = NULL;
    TAILQ_FOREACH (question, &all.questions, link) {
        if (id != NULL && was_asked_of(question, request) && secret_matches(&question->id, id)) {
            take_result(question, json_object_get(message, "result"));
            return;
        }
    }
}

static void release(struct carrier *carrier)
{
    TAILQ_REMOVE(&all.carriers, carrier, link);
    free(carrier);
}

static void on_suspension_over(struct suspension_observer *observer)
{
    release(CONTAINER_OF(observer, struct carrier, observer));
}

static void put_questions(struct carrier *carrier)
{
    struct request *const request = carrier->request;
    const bool is_stateless = request->revision == REVISION_STATELESS;
    json_t *const inputs = json_object();
    struct elicitation *question = NULL;
    TAILQ_FOREACH (question, &all.questions, link) {
        if (question->state != ELICITATION_UNASKED || question->is_closed ||
            !has_topic(question, request->call.topic)) {
            continue;
        }
        question->state = ELICITATION_ASKED;
        question->carrier = carrier->serial;
        json_t *const input =
            json_pack("{s:s,s:O}", "method", "elicitation/create", "params", question->params);
        if (is_stateless) {
            json_object_set_new(inputs, question->id.text, input);
        } else {
            question->peer = request->exchange->peer;
            question->session = request->session;
            json_object_update_new(
                input, json_pack("{s:s,s:s}", "jsonrpc", "2.0", "id", question->id.text));
            send_before_reply(request, input);
        }
    }
    if (json_object_size(inputs) > 0) {
        carrier->rounds++;
        if (carrier->suspension == NULL) {
            carrier->suspension = suspension_begin(request, carrier->digest, &carrier->observer);
        }
        suspension_ask(carrier->suspension, inputs);
    }
    json_decref(inputs);
}

void elicitation_review(void)
{
    struct carrier *carrier = NULL;
    if (TAILQ_EMPTY(&all.questions)) {
        return;
    }
    TAILQ_FOREACH (carrier, &all.carriers, link) {
        const struct request *const request = carrier->request;
        if (request != NULL && !request->cancelled && request->call.topic != 0 &&
            carrier->rounds < ROUNDS_MAX &&
            (carrier->suspension != NULL
                 ? suspension_is_awaited(carrier->suspension)
                 : request->revision != REVISION_STATELESS || suspension_has_room())) {
            put_questions(carrier);
        }
    }
}

static uint64_t digest_of(const struct tool *tool, const json_t *params)
{
    char *const text = json_dumps(json_object_get(params, "arguments"), JSON_SORT_KEYS);
    const uint64_t digest =
        text_hash(text_hash(TEXT_HASH_START, tool->name), text != NULL ? text : "{}");
    free(text);
    return digest;
}

void elicitation_enlist(struct request *request, const json_t *params)
{
    const bool is_stateless = request->revision == REVISION_STATELESS;
    const json_t *const meta = json_object_get(params, "_meta");
    /* A relay carries no request from the server to the client. */
    const bool can_show =
        is_stateless
            ? elicitation_is_declared(json_object_get(meta, META_KEY("clientCapabilities")))
            : request->shows_forms && request->exchange->peer->transport != SONBAL_TRANSPORT_RELAY;
    if (!settings()->approvals.via_client || !can_show) {
        return;
    }
    suspension_make_room();
    struct carrier *const carrier = memory_allocate(sizeof *carrier);
    *carrier = (struct carrier){
        .serial = ++all.last_serial,
        .request = request,
        .observer = {on_suspension_over},
        .digest = is_stateless ? digest_of(request->call.tool, params) : 0,
    };
    TAILQ_INSERT_HEAD(&all.carriers, carrier, link);
    request->carrier = carrier;
}

void elicitation_drop(struct request *request)
{
    struct carrier *const carrier = request->carrier;
    if (carrier != NULL && carrier->suspension != NULL) {
        carrier->request = NULL;
    } else if (carrier != NULL) {
        release(carrier);
    }
}

static void take_responses(const struct carrier *carrier, const json_t *responses)
{
    struct elicitation *next = NULL;
    for (struct elicitation *each = TAILQ_FIRST(&all.questions); each != NULL; each = next) {
        const json_t *const result = json_object_get(responses, each->id.text);
        next = TAILQ_NEXT(each, link);
        if (each->state != ELICITATION_ASKED || each->carrier != carrier->serial) {
            continue;
        }
        if (result != NULL || each->is_closed) {
            take_result(each, result);
        } else {
            each->state = ELICITATION_UNASKED;
        }
    }
}

bool elicitation_resume(struct request *request, const struct tool *tool, const json_t *params)
{
    const json_t *const state = json_object_get(params, "requestState");
    if (request->revision != REVISION_STATELESS || state == NULL || json_is_null(state) ||
        (json_is_string(state) && json_string_length(state) == 0)) {
        return false;
    }
    struct suspension_observer *const observer =
        suspension_find(value_text(state), digest_of(tool, params));
    if (observer == NULL) {
        request_fail(request, HTTP_OK, RPC_INVALID_PARAMS,
                     "this requestState was used already, has expired, or belongs to another call; "
                     "the first call may have run, so check that before you send it without one");
        return true;
    }
    const struct carrier *const carrier = CONTAINER_OF(observer, struct carrier, observer);
    take_responses(carrier, json_object_get(params, "inputResponses"));
    request->call.tool = tool;
    progress_start(request, json_object_get(json_object_get(params, "_meta"), "progressToken"));
    suspension_resume(carrier->suspension, request);
    elicitation_review();
    return true;
}
