/* What a shim and the relay say to each other on a Unix socket. A frame is its kind in one byte,
 * its length in four with the highest first, and its payload. Words in a payload each end with NUL.
 */
#ifndef HOST_LAYERS_HOST_TOOLS_PROTOCOL_FRAME_H
#define HOST_LAYERS_HOST_TOOLS_PROTOCOL_FRAME_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* The first word of a connection's first frame, since a box can have another release. */
#define FRAME_VERSION "2"

enum {
    FRAME_HEAD_BYTES = 5,
    FRAME_COUNT_BYTES = 8,
    FRAME_BYTES_MAX = 256 * 1024,
    FRAME_WORDS_MAX = 4100,
    VARIABLES_BYTES_MAX = 2 * 1024 * 1024,
    VARIABLES_MAX = 32 * 1024,
    STATUS_REFUSED = 126,
};

enum frame_kind {
    /* A connection starts with one of these. */
    FRAME_CALL = 'c',    /* Tool, working folder, that folder within a box's project, arguments. */
    FRAME_LIST = 'l',    /* The output is the grants as JSON. */
    FRAME_REQUEST = 'r', /* Tool, reason. */
    FRAME_GH_REQUESTS = 'n', /* A ticket. The connection then belongs to gh's helper. */
    /* Only from git's helper: why it must ask or "", the remote, its URL, and lines for the user.
     */
    FRAME_PUSH = 'p',

    /* A call goes on with the caller's environment, as words that may span frames, and then with
     * one byte that is 1 if the caller has input. */
    FRAME_VARIABLES = 'v',
    FRAME_BEGIN = 'b',

    FRAME_TAKEN = 't',  /* From here on, something may have run. */
    FRAME_TICKET = 'k', /* A ticket, and the root unless the caller is on a box. */
    /* How many bytes of input the tool has read in all, as a count. The first comes when the tool
     * starts, and only then does the caller send input, at most INPUT_AHEAD_BYTES ahead of it. */
    FRAME_CONSUMED = 'd',
    FRAME_INPUT = 'i', /* An empty one is the end, and nothing else is. */
    /* A stream is any number of the first two, and then its status in one byte. */
    FRAME_OUTPUT = 'o',
    FRAME_ERROR = 'e',
    FRAME_EXIT = 'x',

    /* Requests from gh, which the caller does with its own rights. It answers each with a stream.
     */
    FRAME_READ = 'R',  /* A path. */
    FRAME_PLACE = 'P', /* A path, which must not lead outside the workspace. */
    FRAME_WRITE = 'W', /* A path, and a flag of gh's or "". A stream of the content follows. */
    FRAME_GIT = 'G',   /* Arguments. */
    FRAME_FETCH = 'F', /* Arguments for git fetch after its source. A stream of a bundle follows. */
};

/* Splits what does not fit one frame into several. */
void frame_append(struct buffer *frames, enum frame_kind kind, struct bytes payload);

void frame_write_head(char head[FRAME_HEAD_BYTES], enum frame_kind kind, size_t length);

/* A count has its highest byte first. */
void frame_write_count(char payload[FRAME_COUNT_BYTES], uint64_t count);
uint64_t frame_count(struct bytes payload);

/* The length of the payload that a head announces. */
size_t frame_length(const char *head);

/* Adds a payload's words. Fails if it is malformed, or has too many. */
bool frame_words(struct bytes payload, struct strings *words);

/* The same, for the payloads of all of a call's FRAME_VARIABLES together. */
bool frame_variables(struct bytes payload, struct strings *variables);

/* The rest blocks, and returns false if the socket fails or the other end breaks the rules. */
bool frame_send(int socket, enum frame_kind kind, struct bytes payload);
bool frame_send_status(int socket, int status);

/* `words` ends with NULL. Fails with E2BIG if they do not fit one frame. */
bool frame_send_words(int socket, enum frame_kind kind, const char *const *words);

/* Sends the rest of a file as output, without a status. */
bool frame_send_file(int socket, enum frame_kind kind, int file);

/* Replaces what `payload` held. */
bool frame_receive(int socket, enum frame_kind *kind, struct buffer *payload);

/* The same in two steps. */
bool frame_receive_head(int socket, enum frame_kind *kind, size_t *length);
bool frame_receive_payload(int socket, size_t length, struct buffer *payload);

/* Where a stream's output goes: to `text` if that is set, and otherwise to `file`. */
struct frame_sink {
    struct buffer *text;
    int file;
    uint64_t room; /* What is left of its limit, which errors count against too. */
    int error;     /* The first failure to write. The stream is read to its end all the same. */
};

/* Reads a stream, whose errors go to standard error. Returns its status, or -1. */
int frame_receive_stream(int socket, struct frame_sink *sink);

#endif
