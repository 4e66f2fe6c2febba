/* A task message as a keeper reads it. The input is a count of descriptors, a line that is XORed
 * over the order's head, and a line for each word. A task message that is taken is whole, one that
 * was not damaged arrives as it was sent, and no descriptor stays open. */
#include "tests/fuzz/fuzz.h"

#include "runtime/task/wire.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void check_task(const struct task *task, const struct strings *sent, bool is_intact)
{
    size_t count = 0;
    size_t length = strlen(task->root.path) + strlen(task->cwd);
    for (; task->arguments[count] != NULL; count++) {
        length += strlen(task->arguments[count]);
        REQUIRE(!is_intact || strcmp(task->arguments[count], sent->items[count]) == 0);
    }
    for (char *const *variable = task->environment; *variable != NULL; variable++) {
        length += strlen(*variable);
    }
    REQUIRE(count > 0 && (!is_intact || count == sent->count) && length <= WIRE_STRINGS_MAX);
}

void fuzz_one(struct bytes input)
{
    struct descriptors descriptors = {.count = fuzz_byte(&input) % (WIRE_DESCRIPTORS_MAX + 1)};
    const struct bytes damage = fuzz_line(&input);
    struct strings list = {0};
    struct strings *const words = &list;
    do {
        strings_take(words, fuzz_text(&input));
    } while (input.length > 0);
    const struct task task = {.root.path = "/project",
                              .cwd = ".",
                              .arguments = words->items,
                              .environment = words->items};
    struct buffer message = {0};
    wire_append_run(&message, &task, true);
    for (size_t index = 0; index < size_min(damage.length, sizeof(struct task_message)); index++) {
        /* A bool that is neither 0 nor 1 is undefined, and only the server writes these. */
        if (index != offsetof(struct task_message, report_start) &&
            index != offsetof(struct task_message, retains)) {
            message.data[index] = (char)(message.data[index] ^ damage.data[index] ^ '.');
        }
    }
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    for (size_t index = 0; index < descriptors.count; index++) {
        descriptors.items[index] = STDIN_FILENO;
    }
    REQUIRE(wire_send(ends[1], buffer_bytes(&message), &descriptors) == (ssize_t)message.length);
    close(ends[1]);
    /* Descriptors arrive at the lowest free numbers. */
    int landings[WIRE_DESCRIPTORS_MAX];
    for (size_t index = 0; index < descriptors.count; index++) {
        landings[index] = dup(ends[0]);
    }
    for (size_t index = 0; index < descriptors.count; index++) {
        close(landings[index]);
    }
    struct received_task received;
    const bool taken = wire_receive_task(ends[0], &received);
    REQUIRE(taken || damage.length > 0 || descriptors.count < 2);
    if (taken && received.task_message.kind == TASK_MESSAGE_RUN) {
        REQUIRE(received.descriptors.count >= 2);
        check_task(&received.task, words, damage.length == 0);
    }
    wire_free_task(&received);
    for (size_t index = 0; index < descriptors.count; index++) {
        REQUIRE(fcntl(landings[index], F_GETFD) < 0);
    }
    close(ends[0]);
    buffer_free(&message);
    strings_free(words);
}
