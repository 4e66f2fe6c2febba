#include "runtime/files/helper.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A write past RLIMIT_FSIZE has been answered as an error, so its pending signal is discarded. */
static void restore_signals(const sigset_t *mask)
{
    sigset_t too_large;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    sigtimedwait(&too_large, NULL, &(struct timespec){0});
    sigprocmask(SIG_SETMASK, mask, NULL);
}

int file_helper_run(const struct file_call *call, int output)
{
    const bool writing =
        call->request->operation == FILE_WRITE || call->request->operation == FILE_EDIT;
    sigset_t mask;
    if (writing) {
        sigprocmask(SIG_BLOCK, NULL, &mask);
    }
    struct file_answer answer = {0};
    struct buffer content = {0};
    int root = root_open(call->root);
    if (root < 0 && errno == ESTALE) {
        answer.status = FILE_ROOT_REPLACED;
    } else if (root < 0) {
        file_fail(&answer);
    } else {
        switch (call->request->operation) {
        case FILE_READ:
            file_read(call, root, &answer, &content);
            break;
        case FILE_WRITE:
            file_write(call, root, &answer);
            break;
        case FILE_EDIT:
            file_edit(call, root, &answer, &content);
            break;
        case FILE_LIST:
            file_list(call, root, &answer, &content);
            break;
        }
    }
    answer.length =
        answer.status == FILE_OK || call->request->operation == FILE_EDIT ? content.length : 0;
    answer.names_length = answer.status == FILE_OK ? answer.names_length : 0;
    const bool written = io_write_all(output, &answer, sizeof answer) &&
                         io_write_all(output, content.data, answer.length);
    buffer_free(&content);
    io_close(&root);
    if (writing) {
        restore_signals(&mask);
    }
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool file_answer_parse(struct bytes written, struct file_answer *answer, struct bytes *content)
{
    if (written.length < sizeof *answer) {
        return false;
    }
    memcpy(answer, written.data, sizeof *answer);
    *content = (struct bytes){written.data + sizeof *answer, written.length - sizeof *answer};
    answer->name[sizeof answer->name - 1] = '\0';
    return (unsigned)answer->status < FILE_STATUS_COUNT &&
           (unsigned)answer->encoding < ENCODING_COUNT && answer->length == content->length &&
           answer->names_length <= content->length;
}
