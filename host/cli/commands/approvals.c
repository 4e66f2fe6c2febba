#include "host/cli/commands/table.h"

#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/approvals/approval_store.h"
#include "host/layers/host_tools/shim/shim.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

enum { LOOK_MS = 100, OVERTAKEN_MS = 2000, ANSWER_BYTES = 16, LONG_COMMAND_BYTES = 400 };

enum reply { REPLY_YES, REPLY_NO, REPLY_UNCLEAR, REPLY_OVERTAKEN, REPLY_INPUT_ENDED };

static bool is_on_host(void)
{
    if (shim_socket_path() != NULL) {
        log_error("only the user answers, on the host; tell the user what waits for approval");
    }
    return shim_socket_path() == NULL;
}

static void show(const json_t *question)
{
    const bool is_call = strcmp(value_member(question, "kind", "-"), "call") == 0;
    terminal_say(TONE_STRONG, "%s: %s", value_member(question, "id", "-"),
                 is_call ? "run this on the host, once?" : "grant this host tool to the project?");
    terminal_say(TONE_PLAIN, "  Agent    %s", value_member(question, "agent", "-"));
    terminal_say(TONE_PLAIN, "  Project  %s", value_member(question, "project", "-"));
    if (is_call) {
        terminal_say(TONE_PLAIN, "  Folder   %s", value_member(question, "folder", "-"));
    }
    terminal_say(TONE_PLAIN, "  Program  %s", value_member(question, "program", "-"));
    terminal_say(TONE_PLAIN, "  Reason   %s%s",
                 is_call ? "" : "the agent says: ", value_member(question, "reason", "-"));
    terminal_say(TONE_WARNING, "  %s  %s", is_call ? "Command" : "Tool   ",
                 value_member(question, "command", "-"));
    const size_t length = strlen(value_member(question, "command", "-"));
    if (length > LONG_COMMAND_BYTES) {
        terminal_say(TONE_BAD,
                     "  That command is %zu bytes long, and its start may be off the screen.",
                     length);
    }
    if (!is_call) {
        terminal_say(TONE_PLAIN, "  It would run outside the sandbox, as you, on files that the "
                                 "agent wrote.");
        terminal_say(TONE_PLAIN, "  The grant lasts, and has no patterns. To set some, say no and "
                                 "use `sonbal tools add`.");
    }
}

static bool answer(const char *id, bool approve)
{
    const bool answered = approval_store_answer(id, approve);
    if (answered) {
        terminal_say(TONE_PLAIN, "%s %s.", approve ? "Approved" : "Denied", id);
    } else if (errno == ENOENT) {
        log_error("%s is not waiting for an answer; `sonbal approvals` lists what is", id);
    } else {
        log_error("cannot answer %s: %s; try again, as the server's user", id, strerror(errno));
    }
    return answered;
}

/* Reads a line byte by byte, so that nothing is kept for the next question. */
static enum reply await_reply(const char *id)
{
    char line[ANSWER_BYTES] = "";
    size_t length = 0;
    for (char letter = '\0'; letter != '\n';) {
        struct pollfd input = {STDIN_FILENO, POLLIN, 0};
        if (poll(&input, 1, LOOK_MS) <= 0) {
            if (!approval_store_is_open(id)) {
                return REPLY_OVERTAKEN;
            }
        } else if (read(STDIN_FILENO, &letter, 1) != 1) {
            return REPLY_INPUT_ENDED;
        } else if (strchr(" \t\r\n", letter) == NULL && length + 1 < sizeof line) {
            line[length++] = letter;
        }
    }
    return strcasecmp(line, "y") == 0 || strcasecmp(line, "yes") == 0  ? REPLY_YES
           : strcasecmp(line, "n") == 0 || strcasecmp(line, "no") == 0 ? REPLY_NO
                                                                       : REPLY_UNCLEAR;
}

/* Returns false once nobody is left to ask. */
static bool ask(const json_t *question)
{
    const char *const id = value_member(question, "id", "-");
    enum reply reply = REPLY_UNCLEAR;
    putchar('\n');
    show(question);
    while (reply == REPLY_UNCLEAR) {
        /* What was typed before this was shown is no answer to it. */
        tcflush(STDIN_FILENO, TCIFLUSH);
        fputs("Approve? [y/n] ", stdout);
        reply = terminal_flush() ? await_reply(id) : REPLY_INPUT_ENDED;
    }
    if (reply == REPLY_YES || reply == REPLY_NO) {
        answer(id, reply == REPLY_YES);
    } else {
        putchar('\n');
    }
    if (reply == REPLY_OVERTAKEN) {
        /* An answer that was meant for this one must not reach the next. */
        terminal_say(TONE_PLAIN, "%s no longer waits.", id);
        poll(NULL, 0, OVERTAKEN_MS);
    }
    return reply != REPLY_INPUT_ENDED;
}

static int watch(void)
{
    terminal_say(TONE_PLAIN, "Waiting for requests; Ctrl-C ends this.");
    bool attended = true;
    while (attended && terminal_flush()) {
        json_t *const questions = approval_store_list();
        if (questions == NULL) {
            return EXIT_FAILURE;
        }
        if (json_array_size(questions) > 0) {
            attended = ask(json_array_get(questions, 0));
        } else {
            poll(NULL, 0, LOOK_MS);
        }
        json_decref(questions);
    }
    log_error("the input has ended, and nothing more was answered; run this on a terminal, or use "
              "`sonbal approve ID`");
    return EXIT_FAILURE;
}

/* For a program: prints each question once, as a line, when it appears. */
static int stream(void)
{
    json_t *shown = json_object();
    for (json_t *questions = NULL;
         terminal_flush() && (questions = approval_store_list()) != NULL;) {
        json_t *const open = json_object();
        for (size_t index = 0; index < json_array_size(questions); index++) {
            const json_t *const question = json_array_get(questions, index);
            json_object_set_new(open, value_member(question, "id", "-"), json_true());
            if (json_object_get(shown, value_member(question, "id", "-")) == NULL) {
                json_dumpf(question, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
                putchar('\n');
            }
        }
        json_decref(questions);
        json_decref(shown);
        shown = open;
        poll(NULL, 0, LOOK_MS);
    }
    json_decref(shown);
    return EXIT_FAILURE;
}

static int list(const struct invocation *invocation)
{
    const bool as_json = invocation_value(invocation, "json") != NULL;
    if (!is_on_host()) {
        return EXIT_FAILURE;
    }
    if (invocation_value(invocation, "watch") != NULL) {
        return as_json ? stream() : watch();
    }
    json_t *const questions = approval_store_list();
    if (questions == NULL) {
        return EXIT_FAILURE;
    }
    if (as_json) {
        project_print_json(questions);
        return EXIT_SUCCESS;
    }
    for (size_t index = 0; index < json_array_size(questions); index++) {
        show(json_array_get(questions, index));
    }
    terminal_say(TONE_PLAIN, "%s",
                 json_array_size(questions) > 0
                     ? "Answer with `sonbal approve ID` or `sonbal deny ID`."
                     : "Nothing waits for approval.");
    json_decref(questions);
    return EXIT_SUCCESS;
}

static int decide(const struct invocation *invocation)
{
    return is_on_host() &&
                   answer(invocation->operands.items[0], invocation->command == &command_approve)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

const struct command command_approvals = {
    .name = "approvals",
    .summary = "show the calls and requests that wait for your answer",
    .options = {(const struct command_option[]){
        {"watch", NULL, "show each as it comes, and take y or n", false},
        {"json", NULL, "print JSON; with --watch, a line for each, and take no answer", false},
        {0},
    }},
    .run = list,
};

const struct command command_approve = {
    .name = "approve",
    .operands = "ID",
    .summary = "let a waiting call or request go ahead",
    .least_operands = 1,
    .most_operands = 1,
    .run = decide,
};

const struct command command_deny = {
    .name = "deny",
    .operands = "ID",
    .summary = "refuse a waiting call or request",
    .least_operands = 1,
    .most_operands = 1,
    .run = decide,
};
