#include "host/layers/host_tools/shim/errands.h"

#include "host/layers/host_tools/protocol/frame.h"

static int perform(const struct errands *errands, enum frame_kind kind, const struct strings *words)
{
    switch (kind) {
    case FRAME_READ:
        return words->count == 1 ? errand_read(errands, words->items[0]) : -1;
    case FRAME_PLACE:
        return words->count == 1 ? errand_place(errands, words->items[0]) : -1;
    case FRAME_WRITE:
        return words->count == 2 ? errand_write(errands, words->items[0], words->items[1]) : -1;
    case FRAME_GIT:
        return errand_git(errands, words);
    case FRAME_FETCH:
        return errand_fetch(errands, words);
    default:
        return -1;
    }
}

bool errands_do_next(const struct errands *errands)
{
    enum frame_kind kind = FRAME_EXIT;
    struct buffer payload = {0};
    struct strings words = {0};
    const bool taken = frame_receive(errands->socket, &kind, &payload) &&
                       frame_words(buffer_bytes(&payload), &words);
    const int status = taken ? perform(errands, kind, &words) : -1;
    strings_free(&words);
    buffer_free(&payload);
    return status >= 0 && frame_send_status(errands->socket, status);
}
