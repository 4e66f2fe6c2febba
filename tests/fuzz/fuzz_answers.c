/* A client's answers to a question. The input is a byte that picks the revision, the reason that an
 * agent gives, and a message on each later line, in which @ stands for the question's id and $ for
 * the requestState. Only a message with that id is an answer, and only the first. No reason adds a
 * line to the question, or a control character. */
#include "tests/fuzz/fuzz.h"

#include "host/base/config/settings.h"
#include "host/core/mcp/elicitation.h"
#include "host/core/mcp/exchange.h"
#include "host/layers/approvals/question.h"
#include "tests/unit/core_rig.h"

#include <stdlib.h>
#include <string.h>

#define START "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":"
#define FORMS "{\"elicitation\":{}}"
#define CALL                                                                                       \
    START "\"tools/"                                                                               \
          "call\",\"params\":{\"name\":\"run_process\",\"arguments\":{\"argv\":[\"make\"]}"

static const char initialize[] = START
    "\"initialize\",\"params\":{\"protocolVersion\":\"2025-11-25\",\"capabilities\":" FORMS "}}";
static const char call_in_session[] = CALL "}}";
static const char stateless_call[] =
    CALL ",\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":\"2026-07-28\","
         "\"io.modelcontextprotocol/clientCapabilities\":" FORMS "}}}";

static struct {
    struct peer peer;
    struct buffer id;
    struct buffer state;
    struct bytes line; /* The one that is being served. */
    unsigned answers;
    unsigned unanswered;
} talk;

static void note_word(struct bytes body, const char *start, struct buffer *word)
{
    const char *const found = memmem(body.data, body.length, start, strlen(start));
    if (found != NULL) {
        buffer_cut(word, 0);
        buffer_append(word, found + 1, strcspn(found + 1, "\""));
    }
}

static void on_message(struct exchange *exchange, struct bytes body)
{
    (void)exchange;
    note_word(body, "\"question_", &talk.id);
    note_word(body, "\"state_", &talk.state);
}

static void on_reply(struct exchange *exchange, unsigned status, struct bytes body,
                     const char *session)
{
    (void)session;
    REQUIRE(talk.unanswered-- > 0 && status >= 200);
    on_message(exchange, body);
    free(exchange);
}

static void submit(struct bytes line)
{
    struct buffer body = {0};
    for (size_t index = 0; index < line.length; index++) {
        const struct bytes part = line.data[index] == '@'   ? buffer_bytes(&talk.id)
                                  : line.data[index] == '$' ? buffer_bytes(&talk.state)
                                                            : (struct bytes){line.data + index, 1};
        buffer_append(&body, part.data, part.length);
    }
    struct exchange *const exchange = memory_allocate(sizeof *exchange);
    *exchange = (struct exchange){.on_notification = on_message, .on_reply = on_reply};
    talk.unanswered++;
    talk.line = line;
    exchange_start(exchange, &talk.peer,
                   &(struct sonbal_message){.kind = SONBAL_MESSAGE_JSONRPC,
                                            .body = buffer_text(&body),
                                            .body_length = body.length});
    buffer_free(&body);
}

/* JSON can also spell a word with escapes. */
static bool line_says(const char *word)
{
    return bytes_contain(talk.line, bytes_of_text(word)) ||
           bytes_contain(talk.line, bytes_of_text("\\u"));
}

static void on_answer(struct elicitation_observer *observer, int choice)
{
    (void)observer;
    REQUIRE(talk.answers++ == 0 && bytes_contain(talk.line, bytes_of_text("@")));
    REQUIRE(choice != 0 || (line_says("\"accept\"") && line_says("\"yes\"")));
}

static void on_forgotten(struct elicitation_observer *observer)
{
    (void)observer;
}

static void check_line(struct question_printer *printer, enum tone tone, const char *line)
{
    (void)printer;
    (void)tone;
    for (; *line != '\0'; line++) {
        REQUIRE((unsigned char)*line >= ' ' && *line != 0x7f);
    }
}

static void try_wording(const char *reason)
{
    struct strings words = {0};
    strings_add(&words, reason);
    const struct question question = {.kind = QUESTION_HOST,
                                      .root = "/project",
                                      .reason = reason,
                                      .arguments = &words,
                                      .details = &words};
    json_t *const stored = question_as_stored(&question, "0123abcd", 1);
    REQUIRE(json_is_string(json_object_get(stored, "command")));
    question_print(stored, &(struct question_printer){check_line});
    json_decref(stored);
    strings_free(&words);
}

void fuzz_prepare(void)
{
    core_rig_open();
    core_rig_lock();
    settings()->approvals.via_client = true;
}

void fuzz_one(struct bytes input)
{
    static const char *const choices[] = {"yes", "no", NULL};
    static struct elicitation_observer observer = {on_answer, on_forgotten};
    const bool is_stateless = fuzz_byte(&input) % 2 == 1;
    char *const reason = fuzz_text(&input);
    try_wording(reason);
    peer_open(&talk.peer, SONBAL_TRANSPORT_STREAM);
    if (!is_stateless) {
        submit(bytes_of_text(initialize));
    }
    submit(bytes_of_text(is_stateless ? stateless_call : call_in_session));
    struct elicitation *const question = elicitation_open("Go on?", choices, "", &observer);
    elicitation_add_topic(question, work_first_live()->serial);
    REQUIRE(talk.id.length > 0);
    while (input.length > 0) {
        submit(fuzz_line(&input));
    }
    elicitation_close(question);
    core_rig_finish_all(bytes_of_text(""), &(struct ending){.kind = ENDING_EXITED});
    REQUIRE(talk.unanswered == 0 && work_slots_used() == 0);
    peer_close(&talk.peer);
    buffer_free(&talk.id);
    buffer_free(&talk.state);
    talk.answers = 0;
    free(reason);
}
