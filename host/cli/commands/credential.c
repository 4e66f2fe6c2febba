#include "host/cli/commands/table.h"
#include "host/cli/service/key.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static struct termios terminal;

static void restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal);
}

static void on_interrupt(int signal)
{
    restore_terminal();
    raise(signal);
}

static bool read_hidden_line(struct buffer *line)
{
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    const int interrupts[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t index = 0; index < COUNT_OF(interrupts); index++) {
        sigaction(interrupts[index], &action, NULL);
    }
    /* A shell would turn the echo back on while this is suspended. */
    signal(SIGTSTP, SIG_IGN);
    struct termios hidden = terminal;
    hidden.c_lflag = (hidden.c_lflag & ~(tcflag_t)ECHO) | ECHONL | ICANON;
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) != 0) {
        return false;
    }
    fputs("Key (not shown): ", stderr);
    const ssize_t count = read(STDIN_FILENO, buffer_reserve(line, KEY_BYTES_MAX), KEY_BYTES_MAX);
    /* A terminal drops what does not fit its line. */
    const int error = count < 0 ? errno : count == KEY_BYTES_MAX ? EFBIG : 0;
    buffer_commit(line, count > 0 ? (size_t)count : 0);
    restore_terminal();
    errno = error;
    return error == 0;
}

/* Finds the key among what an editor or a paste puts around it. Returns NULL, or the fault. */
static const char *find_key(const struct buffer *input, struct bytes *key)
{
    static const char blanks[] = " \t\r\n";
    const char *start = buffer_text(input);
    if (strlen(start) != input->length) {
        return "is UTF-16, or is not text";
    }
    start += text_starts_with(start, "\xEF\xBB\xBF") ? 3 : 0;
    start += strspn(start, blanks);
    const char *end = start;
    while (isgraph((unsigned char)*end)) {
        end++;
    }
    *key = (struct bytes){start, (size_t)(end - start)};
    return end[strspn(end, blanks)] != '\0' ? "is not one word of visible ASCII"
           : end == start                   ? "is empty"
                                            : NULL;
}

static bool is_root(void)
{
    if (geteuid() != 0) {
        log_error("only root can reach the service's key; run this with sudo");
    }
    return geteuid() == 0;
}

static int run_set(const struct invocation *invocation)
{
    /* The usual message for a stray operand would repeat it, and this one is likely the key. */
    if (invocation->operands.count > 0) {
        return invocation_reject(invocation, "other users can see an argument, so give the key "
                                             "on standard input or at the prompt");
    }
    if (!is_root()) {
        return EXIT_FAILURE;
    }
    struct buffer input = {0};
    struct bytes key = {0};
    const bool complete = tcgetattr(STDIN_FILENO, &terminal) == 0
                              ? read_hidden_line(&input)
                              : io_read_all(STDIN_FILENO, KEY_BYTES_MAX, &input);
    const char *const fault = complete         ? find_key(&input, &key)
                              : errno == EFBIG ? "is longer than 4,096 bytes"
                                               : NULL;
    if (fault != NULL) {
        log_error("the key %s, so nothing was changed; give the key alone, as plain text", fault);
    } else if (!complete) {
        log_error("cannot read the key: %s; nothing was changed, so give it again",
                  strerror(errno));
    }
    const bool stored = complete && fault == NULL && key_store(key);
    buffer_free(&input);
    return stored ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_check(const struct invocation *invocation)
{
    (void)invocation;
    return is_root() && key_check_stored() ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_credential_set = {
    .name = "credential set",
    .summary = "store the tunnel's key for the service",
    .details = "Run it as root. It reads the key from standard input, or asks for it on a "
               "terminal\nwithout showing it.",
    .most_operands = SIZE_MAX,
    .run = run_set,
};

const struct command command_credential_check = {
    .name = "credential check",
    .summary = "check that a key is stored, and is root's alone",
    .run = run_check,
};
