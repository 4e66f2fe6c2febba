#include "host/layers/host_tools/shim/gh_requests.h"

#include "host/layers/host_tools/protocol/frame.h"

static int perform(const struct gh_requests *gh_requests, enum frame_kind kind,
                   const struct strings *words)
{
    switch (kind) {
    case FRAME_READ:
        return words->count == 1 ? gh_request_read(gh_requests, words->items[0]) : -1;
    case FRAME_PLACE:
        return words->count == 1 ? gh_request_place(gh_requests, words->items[0]) : -1;
    case FRAME_WRITE:
        return words->count == 2 ? gh_request_write(gh_requests, words->items[0], words->items[1])
                                 : -1;
    case FRAME_GIT:
        return gh_request_git(gh_requests, words);
    case FRAME_FETCH:
        return gh_request_fetch(gh_requests, words);
    default:
        return -1;
    }
}

bool gh_requests_do_next(const struct gh_requests *gh_requests)
{
    enum frame_kind kind = FRAME_EXIT;
    struct buffer payload = {0};
    struct strings words = {0};
    const bool taken = frame_receive(gh_requests->socket, &kind, &payload) &&
                       frame_words(buffer_bytes(&payload), &words);
    const int status = taken ? perform(gh_requests, kind, &words) : -1;
    strings_free(&words);
    buffer_free(&payload);
    return status >= 0 && frame_send_status(gh_requests->socket, status);
}
