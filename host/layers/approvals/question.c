#include "host/layers/approvals/question.h"

#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/base/text/timestamp.h"
#include "host/layers/events/events.h"
#include "host/layers/events/redact.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONG_COMMAND_BYTES = 400, CONTEXT_BYTES_MAX = 2048 };

static const char *const kind_names[] = {
    [QUESTION_CALL] = "call", [QUESTION_GRANT] = "grant", [QUESTION_HOST] = "host",
    [QUESTION_READ] = "read", [QUESTION_WRITE] = "write", [QUESTION_PORT] = "port",
};

/* Shows the call as a shell would take it, since a variable can matter as much as an argument. A
 * command that is not itself what the user approves is cut. */
static json_t *quote_command(const struct question *question)
{
    struct strings words = {0};
    if (question->variables != NULL) {
        strings_extend(&words, question->variables);
    }
    strings_extend(&words, question->arguments);
    char *const whole = quote_words(&words);
    const size_t length = strlen(whole);
    const size_t shown = question->kind >= QUESTION_HOST
                             ? text_fit(bytes_of_text(whole), CONTEXT_BYTES_MAX)
                             : length;
    json_t *const command = json_sprintf("%.*s%s", (int)shown, whole, shown < length ? "..." : "");
    strings_free(&words);
    free(whole);
    return command;
}

static json_t *with_subject(json_t *object, const struct question *question)
{
    json_object_update_new(object, json_deep_copy(question->subject));
    json_object_update_new(object, json_deep_copy(question->sender));
    return object;
}

json_t *question_as_stored(const struct question *question, const char *id, int64_t timeout_ms)
{
    const json_int_t asked_ms = timestamp_now();
    const struct strings *const arguments = question->arguments;
    const char *const title = question->title != NULL ? question->title
                              : question->kind == QUESTION_CALL
                                  ? "run this on the host, once?"
                                  : "grant this host tool to the project?";
    json_t *const stored = json_pack(
        "{s:s,s:s,s:o,s:i,s:o?,s:o,s:o?,s:o?,s:o?,s:o?,s:o?,s:o*,s:b,s:I,s:I}", "id", id, "kind",
        kind_names[question->kind], "title", value_of_text(title), "pid", (int)getpid(), "agent",
        value_of_text(events_agent()), "project", value_of_text(question->root), "folder",
        value_of_text(question->folder), "program", value_of_text(question->program), "reason",
        value_of_text(question->reason), "argv",
        arguments != NULL ? value_of_texts(arguments) : NULL, "command",
        arguments != NULL ? quote_command(question) : NULL, "details",
        question->details != NULL ? value_of_texts(question->details) : NULL, "takes_always",
        question->kind != QUESTION_CALL, "asked_ms", asked_ms, "expires_ms", asked_ms + timeout_ms);
    return with_subject(stored, question);
}

json_t *question_as_event(const struct question *question, const char *id)
{
    json_t *const event =
        json_pack("{s:s,s:s,s:o*,s:o*}", "id", id, "kind", kind_names[question->kind], "argv",
                  question->arguments != NULL ? events_arguments(question->arguments) : NULL,
                  "reason", question->reason != NULL ? redact_text(question->reason) : NULL);
    return with_subject(event, question);
}

bool question_lasts(const json_t *question)
{
    return !value_member_is(question, "kind", kind_names[QUESTION_CALL]) &&
           !value_member_is(question, "kind", kind_names[QUESTION_GRANT]);
}

/* Prints nothing if `text` is NULL. */
static void print(struct question_printer *printer, enum tone tone, const char *label,
                  const char *text)
{
    if (text != NULL) {
        struct buffer line = {0};
        buffer_append_text(&line, label);
        text_append_escaped(&line, bytes_of_text(text), TEXT_ESCAPE_CONTROLS);
        printer->print(printer, tone, line.data);
        buffer_free(&line);
    }
}

void question_print(const json_t *question, struct question_printer *printer)
{
    const bool is_call = value_member_is(question, "kind", kind_names[QUESTION_CALL]);
    const bool is_grant = value_member_is(question, "kind", kind_names[QUESTION_GRANT]);
    const char *const command = value_member(question, "command", NULL);
    const json_t *const details = json_object_get(question, "details");
    char *const heading = text_format("%s: %s", value_member(question, "id", "-"),
                                      value_member(question, "title", "allow this?"));
    print(printer, TONE_STRONG, "", heading);
    print(printer, TONE_PLAIN, "  Agent    ", value_member(question, "agent", NULL));
    print(printer, TONE_PLAIN, "  Project  ", value_member(question, "project", "-"));
    print(printer, TONE_PLAIN, "  Folder   ", value_member(question, "folder", NULL));
    print(printer, TONE_PLAIN, "  Program  ", value_member(question, "program", NULL));
    print(printer, TONE_PLAIN, is_call ? "  Reason   " : "  Reason   the agent says: ",
          value_member(question, "reason", NULL));
    print(printer, TONE_WARNING, is_grant ? "  Tool     " : "  Command  ", command);
    for (size_t index = 0; index < json_array_size(details); index++) {
        print(printer, TONE_PLAIN, "    ", json_string_value(json_array_get(details, index)));
    }
    /* What the user decides on must be the last thing on the screen. */
    const size_t length = command != NULL ? strlen(command) : 0;
    const size_t reason_length = strlen(value_member(question, "reason", ""));
    if (question_lasts(question) && length + reason_length > LONG_COMMAND_BYTES) {
        print(printer, TONE_STRONG, "", heading);
    } else if (length > LONG_COMMAND_BYTES) {
        char *const warning = text_format(
            "That command is %zu bytes long, and its start may be off the screen.", length);
        print(printer, TONE_BAD, "  ", warning);
        free(warning);
    }
    if (is_grant) {
        print(printer, TONE_PLAIN, "  ",
              "It would run outside the sandbox, as you, on files that the agent wrote.");
        print(printer, TONE_PLAIN, "  ",
              "The grant lasts, and has no patterns. To set some, say no and use `sonbal tools "
              "add`.");
    }
    free(heading);
}
