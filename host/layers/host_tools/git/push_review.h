/* Decides what each ref of a push would do to the remote, and describes that for the user. It runs
 * in a mirror that has the push's objects. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PUSH_REVIEW_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PUSH_REVIEW_H

#include "runtime/base/buffer.h"

enum update_kind { UPDATE_CREATE, UPDATE_ADVANCE, UPDATE_FORCE, UPDATE_DELETE };

/* A caller chose all three texts. An object's name is all zeros where there is none. */
struct ref_update {
    const char *old;
    const char *new;
    const char *ref;
    enum update_kind kind;
    char *refusal; /* Why it was not made, or NULL. */
};

/* A remote's refs, and at the same index the object of each. */
struct ref_listing {
    struct strings names;
    struct strings objects;
};

/* Parses "OLD NEW REF", which it changes and points into. Returns false if a part is one that git
 * would not accept, or could read as something else. An existing ref's change counts as forced. */
bool ref_update_parse(char *line, struct ref_update *update);

/* Once the objects are there: finds out whether such a change only advances the ref. */
void ref_update_classify(struct ref_update *update);

/* Whether the remote's ref is where the caller says. With
 * a later commit as `old`, a question would leave out those before it. */
bool ref_update_starts_at_remote(const struct ref_update *update, const struct ref_listing *remote);

/* Why the user must be asked, or NULL. `branches` are the patterns that need no question. */
const char *ref_update_reason_to_ask(const struct ref_update *update,
                                     const struct strings *branches);

/* Adds a line for each of a push's refs, and with `with_commits` one for each of the commits that
 * it gains or loses. Returns false if git could not list those. */
bool ref_updates_describe(const struct ref_update *updates, size_t count,
                          const struct ref_listing *remote, bool with_commits,
                          struct strings *lines);

#endif
