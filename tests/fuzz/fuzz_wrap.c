/* `sonbal wrap`. Each line starts with > from the client, < from the server, or ! for a restart.
 * Until the first restart, every byte passes as it is. */
#include "tests/fuzz/fuzz.h"

#include "host/cli/wrap/conversation.h"

#include <stdlib.h>

void fuzz_one(struct bytes input)
{
    struct conversation conversation;
    conversation_open(&conversation);
    while (input.length > 0) {
        const unsigned sender = fuzz_byte(&input);
        struct bytes line = fuzz_line(&input);
        line.length = (size_t)(input.data - line.data);
        char *const copy = fuzz_exact(line);
        line.data = copy;
        if (sender == '!') {
            conversation_restart(&conversation);
        } else if (sender == '<') {
            conversation_from_server(&conversation, line);
        } else if (conversation.handshake != HANDSHAKE_REPEATING) {
            conversation_from_client(&conversation, line);
        }
        REQUIRE(conversation.restarts > 0 ||
                fuzz_equal(line, buffer_bytes(sender == '<' ? &conversation.to_client
                                                            : &conversation.to_server)));
        buffer_free(&conversation.to_client);
        buffer_free(&conversation.to_server);
        free(copy);
    }
    conversation_close(&conversation);
}
