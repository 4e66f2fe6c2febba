#include "host/core/work/stale_token.h"

#include "host/base/text/quote.h"
#include "host/base/text/timestamp.h"
#include "runtime/base/text.h"

#include <string.h>

#define TOKEN_PREFIX "ws_"

enum { RETIRED_MAX = 1024, MARK_LENGTH = sizeof TOKEN_PREFIX - 1 + 6 };

static struct retired {
    struct secret token;
    uint64_t path_hash;
} retired[RETIRED_MAX];

static size_t retired_count;
static char mark[MARK_LENGTH + 1];
static int64_t started_at;

void stale_token_note_start(void)
{
    started_at = timestamp_now();
}

struct secret stale_token_make(void)
{
    if (mark[0] == '\0') {
        memcpy(mark, secret_make(TOKEN_PREFIX).text, MARK_LENGTH);
    }
    return secret_make(mark);
}

void stale_token_retire(const struct workspace *workspace)
{
    if (workspace->token.text[0] != '\0') {
        retired[retired_count++ % RETIRED_MAX] =
            (struct retired){workspace->token, text_hash(TEXT_HASH_START, workspace->root.path)};
    }
}

/* The workspace whose current token has taken the place of this one, or NULL. */
static const struct workspace *find_successor(const char *token)
{
    for (size_t index = 0; index < size_min(retired_count, RETIRED_MAX); index++) {
        if (secret_matches(&retired[index].token, token)) {
            return workspace_with_token_at(retired[index].path_hash);
        }
    }
    return NULL;
}

/* Two chats that were each told to rotate would take the token from each other for ever. */
static char *explain_takeover(const struct workspace *workspace)
{
    const struct origin *const holder = &workspace->holder;
    struct buffer text = {0};
    buffer_printf(
        &text, "another client took over this workspace at %s (%s), when it rotated the token",
        timestamp_format(workspace->held_since).text, timestamp_age(workspace->held_since).text);
    if (holder->connector.text[0] != '\0') {
        buffer_printf(&text, " through the %s connector", holder->connector.text);
    }
    if (holder->client.text[0] != '\0') {
        buffer_append_text(&text, ", calling itself ");
        quote_word(&text, holder->client.text);
    }
    buffer_append_text(&text,
                       ". Nothing was started. If that rotation was yours, use the token that "
                       "it gave. Otherwise stop and ask the user: rotate_workspace_token "
                       "would shut that client out, so it needs the user's consent");
    return buffer_finish(&text);
}

static bool is_foreign(const char *token)
{
    const size_t digits = strlen(token) - size_min(strlen(token), strlen(TOKEN_PREFIX));
    return text_starts_with(token, TOKEN_PREFIX) && digits >= SECRET_DIGITS &&
           strncmp(token, mark, MARK_LENGTH) != 0;
}

char *stale_token_explain(const char *token)
{
    const struct workspace *const locked = workspace_locked();
    const struct workspace *const successor = token != NULL ? find_successor(token) : locked;
    if (successor != NULL) {
        return explain_takeover(successor);
    }
    const char *const cure = locked != NULL && locked->rotated_ms == 0
                                 ? "leave workspace_token out, since none is needed here"
                                 : "take a new one with rotate_workspace_token";
    if (token != NULL && is_foreign(token)) {
        return text_format("the server restarted at %s (%s), or this token is another server's. "
                           "Nothing was started, and a restart ends every job; %s",
                           timestamp_format(started_at).text, timestamp_age(started_at).text, cure);
    }
    return text_format("this server does not know this token, which is miscopied or was left "
                       "unused for long. Nothing was started; copy it exactly, or %s",
                       cure);
}

const char *stale_token_root(const char *token)
{
    const struct workspace *const successor = token != NULL ? find_successor(token) : NULL;
    return successor != NULL ? successor->root.path : workspace_locked_root();
}
