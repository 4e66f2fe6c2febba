/* The stdio connector. The input is a size of piece, a rhythm of SONBAL_BUSY, and then the stream.
 * However it arrives, each line that is not blank is submitted once, in order. */
#include "tests/fuzz/fuzz.h"

#include "runtime/base/io.h"

#include <sonbal/connector.h>
#include <string.h>
#include <unistd.h>

static struct reading {
    struct bytes unread; /* By the reference. */
    unsigned busy_bits;
    bool paused;
    bool ended;
    sonbal_watch_fn *on_readable;
    void *context;
} reading;

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct bytes next_expected(void)
{
    struct bytes line = {"", 0};
    while (line.length == 0 && reading.unread.length > 0) {
        line = fuzz_line(&reading.unread);
        fuzz_take(&line, line.length >= 3 && memcmp(line.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
        while (line.length > 0 && is_blank(line.data[line.length - 1])) {
            line.length--;
        }
    }
    return line;
}

static enum sonbal_result submit(const struct sonbal_host *host, sonbal_client client,
                                 const struct sonbal_message *message, sonbal_request *request)
{
    (void)host;
    (void)client;
    (void)request;
    reading.paused = reading.busy_bits % 2 == 1;
    reading.busy_bits /= 2;
    REQUIRE(reading.paused ||
            fuzz_equal(next_expected(), (struct bytes){message->body, message->body_length}));
    return reading.paused ? SONBAL_BUSY : SONBAL_OK;
}

static enum sonbal_result client_open(const struct sonbal_host *host,
                                      enum sonbal_transport transport, sonbal_client *client)
{
    (void)host;
    (void)transport;
    (void)client;
    return SONBAL_OK;
}

static enum sonbal_result watch_open(const struct sonbal_host *host, int descriptor,
                                     unsigned events, sonbal_watch_fn *ready, void *context,
                                     sonbal_watch *watch)
{
    (void)host;
    (void)events;
    (void)watch;
    if (descriptor == STDIN_FILENO) {
        reading.on_readable = ready;
        reading.context = context;
    }
    return SONBAL_OK;
}

static enum sonbal_result watch_update(const struct sonbal_host *host, sonbal_watch watch,
                                       unsigned events)
{
    (void)host;
    (void)watch;
    (void)events;
    return SONBAL_OK;
}

static enum sonbal_result timer_start(const struct sonbal_host *host, uint64_t milliseconds,
                                      sonbal_timer_fn *expired, void *context, sonbal_timer *timer)
{
    (void)host;
    (void)milliseconds;
    (void)expired;
    (void)context;
    *timer = 1;
    return SONBAL_OK;
}

static void request_shutdown(const struct sonbal_host *host, enum sonbal_result result)
{
    (void)host;
    reading.ended = result == SONBAL_OK;
}

void fuzz_one(struct bytes input)
{
    static const struct sonbal_host host = {.client_open = client_open,
                                            .submit = submit,
                                            .watch_open = watch_open,
                                            .watch_update = watch_update,
                                            .timer_start = timer_start,
                                            .request_shutdown = request_shutdown};
    const size_t piece_size = 1 + fuzz_byte(&input);
    reading = (struct reading){.busy_bits = fuzz_byte(&input)};
    reading.unread = input;
    int ends[2];
    void *state = NULL;
    REQUIRE(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    close(ends[0]);
    REQUIRE(sonbal_connector.start(&host, &(struct sonbal_settings){.config = "{}"}, &state) ==
            SONBAL_OK);
    while (ends[1] >= 0) {
        const struct bytes piece = fuzz_take(&input, piece_size);
        REQUIRE(io_write_all(ends[1], piece.data, piece.length));
        if (piece.length == 0) {
            io_close(&ends[1]);
        }
        reading.on_readable(reading.context, SONBAL_READABLE);
        while (reading.paused) {
            sonbal_connector.on_ready(state, (sonbal_client){0});
        }
    }
    REQUIRE(reading.ended && next_expected().length == 0);
    sonbal_connector.destroy(state);
}
