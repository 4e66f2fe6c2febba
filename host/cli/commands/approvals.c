#include "host/cli/commands/table.h"

#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/approvals/question.h"
#include "host/layers/host_tools/shim/shim.h"
#include "runtime/base/log.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

enum { LOOK_MS = 100, OVERTAKEN_MS = 2000, ANSWER_BYTES = 16 };

enum reply { REPLY_YES, REPLY_ALWAYS, REPLY_NO, REPLY_UNCLEAR, REPLY_OVERTAKEN, REPLY_INPUT_ENDED };

static bool is_on_host(void)
{
    if (shim_socket_path() != NULL) {
        log_error("only the user answers, on the host; tell the user what waits for approval");
    }
    return shim_socket_path() == NULL;
}

static void print_line(struct question_printer *printer, enum tone tone, const char *line)
{
    (void)printer;
    terminal_say(tone, "%s", line);
}

static void show(const json_t *question)
{
    question_print(question, &(struct question_printer){print_line});
}

static bool answer(const char *id, enum approval_outcome outcome)
{
    const bool answered = project_check(
        approval_store_answer(id, (struct approval_answer){outcome, APPROVAL_BY_TERMINAL}));
    if (answered) {
        terminal_say(TONE_PLAIN, "%s %s%s.", outcome == APPROVAL_DENIED ? "Denied" : "Approved", id,
                     outcome == APPROVAL_ALWAYS ? ", and saved that for its project" : "");
    }
    return answered;
}

/* Whether the line is `word`, or its first letter. */
static bool says(const char *line, const char *word)
{
    return strcasecmp(line, word) == 0 || (strlen(line) == 1 && strncasecmp(line, word, 1) == 0);
}

/* Reads a line byte by byte, so that nothing is kept for the next question. */
static enum reply await_reply(const char *id, bool lasts)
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
    return says(line, "yes")               ? REPLY_YES
           : says(line, "no")              ? REPLY_NO
           : says(line, "always") && lasts ? REPLY_ALWAYS
                                           : REPLY_UNCLEAR;
}

/* Returns false once nobody is left to ask. */
static bool ask(const json_t *question)
{
    const char *const id = value_member(question, "id", "-");
    const bool lasts = question_lasts(question);
    enum reply reply = REPLY_UNCLEAR;
    putchar('\n');
    show(question);
    while (reply == REPLY_UNCLEAR) {
        /* What was typed before this was shown is no answer to it. */
        tcflush(STDIN_FILENO, TCIFLUSH);
        fputs(lasts ? "Approve? Type a for always. [y/n] " : "Approve? [y/n] ", stdout);
        reply = terminal_flush() ? await_reply(id, lasts) : REPLY_INPUT_ENDED;
    }
    if (reply <= REPLY_NO) {
        answer(id, reply == REPLY_YES  ? APPROVAL_APPROVED
                   : reply == REPLY_NO ? APPROVAL_DENIED
                                       : APPROVAL_ALWAYS);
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
    bool any_lasts = false;
    for (size_t index = 0; index < json_array_size(questions); index++) {
        show(json_array_get(questions, index));
        any_lasts = any_lasts || question_lasts(json_array_get(questions, index));
    }
    if (any_lasts) {
        terminal_say(TONE_PLAIN, "A yes to a host, a path or a port holds until its server ends; "
                                 "with --always, it is saved.");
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
    const enum approval_outcome outcome = invocation->command == &command_deny ? APPROVAL_DENIED
                                          : invocation_value(invocation, "always") != NULL
                                              ? APPROVAL_ALWAYS
                                              : APPROVAL_APPROVED;
    return is_on_host() && answer(invocation->operands.items[0], outcome) ? EXIT_SUCCESS
                                                                          : EXIT_FAILURE;
}

const struct command command_approvals = {
    .name = "approvals",
    .summary = "show the questions that wait for your answer",
    .options = {(const struct command_option[]){
        {"watch", NULL, "show each as it comes, and take your answer", false},
        {"json", NULL, "print JSON; with --watch, a line for each, and take no answer", false},
        {0},
    }},
    .run = list,
};

const struct command command_approve = {
    .name = "approve",
    .operands = "ID",
    .summary = "say yes to a question",
    .details =
        "A yes to a host, a path or a port holds until the server that asked ends. A yes to a\n"
        "host tool's call or to a push is for that one time.",
    .options = {(const struct command_option[]){
        {"always", NULL, "also save a host, a path or a port, as `sonbal allow` does", false},
        {0},
    }},
    .least_operands = 1,
    .most_operands = 1,
    .run = decide,
};

const struct command command_deny = {
    .name = "deny",
    .operands = "ID",
    .summary = "say no to a question",
    .details = "The server does not ask about that host, path or port again. `sonbal allow` still\n"
               "opens it.",
    .least_operands = 1,
    .most_operands = 1,
    .run = decide,
};
