/* What a shim sends. The input is read as frames, and the words of each go to gh's parser and the
 * guards; output frames hold gh's aliases, and are also read as git's settings. No option makes `gh
 * auth token` run. */
#include "tests/fuzz/fuzz.h"

#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/gh_target.h"
#include "host/layers/host_tools/guards/guard.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "runtime/git/config.h"

#include <string.h>
#include <unistd.h>

static void check_gh(const char *aliases, struct strings *words)
{
    static const struct host_tool_options loosest = {true, true, true, 0};
    const struct grant grant = {.name = (char[]){GH_NAME}, .scope = GRANT_BUILT_IN};
    gh_expand_aliases(aliases, words);
    struct gh_line line = gh_parse(words);
    for (size_t index = 0; index < line.count; index++) {
        const struct gh_item *const item = &line.items[index];
        REQUIRE(item->index < words->count && strlen(item->name) < sizeof item->name);
    }
    struct strings targets = {0};
    gh_list_targets(&line, &(struct gh_defaults){GH_DEFAULT_HOST, GH_DEFAULT_HOST "/o/r"},
                    &targets);
    REQUIRE(targets.count <= GH_TARGETS_MAX);
    strings_free(&targets);
    gh_line_free(&line);
    const struct verdict verdict = guards_judge(&grant, words, &loosest, NULL);
    REQUIRE((verdict.kind == VERDICT_RUN) == (verdict.reason == NULL));
    REQUIRE(verdict.kind == VERDICT_REFUSE || words->count < 2 ||
            strcmp(words->items[0], "auth") != 0 || strcmp(words->items[1], "token") != 0);
}

static void check_frames(struct bytes input)
{
    const int source = fuzz_source(input);
    struct buffer payload = {0};
    struct buffer again = {0};
    struct buffer aliases = {0};
    enum frame_kind kind = FRAME_CALL;
    while (frame_receive(source, &kind, &payload)) {
        struct strings words = {0};
        frame_append(&again, kind, buffer_bytes(&payload));
        if (kind == FRAME_OUTPUT) {
            buffer_append(&aliases, payload.data, payload.length);
        } else if (frame_words(buffer_bytes(&payload), &words) && words.count > 0) {
            guards_exposes_credential(words.items[0],
                                      &(struct strings){words.items + 1, words.count - 1});
            check_gh(buffer_text(&aliases), &words);
        }
        strings_free(&words);
    }
    struct strings pairs = {0};
    git_config_parse(buffer_text(&aliases), &pairs);
    REQUIRE(pairs.count % 2 == 0);
    strings_free(&pairs);
    REQUIRE(fuzz_equal(buffer_bytes(&again), fuzz_take(&input, again.length)));
    buffer_free(&payload);
    buffer_free(&again);
    buffer_free(&aliases);
    close(source);
}

void fuzz_one(struct bytes input)
{
    enum { ROOM = 64 };
    check_frames(input);
    struct buffer text = {0};
    const int source = fuzz_source(input);
    const int status = frame_receive_stream(source, &(struct frame_sink){&text, -1, ROOM, 0});
    REQUIRE(status >= -1 && status <= 255 && text.length <= ROOM);
    buffer_free(&text);
    close(source);
}
