#include "host/layers/sandbox/answers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { YES_MAX = 256, NO_MAX = 1024 };

struct answer {
    TAILQ_ENTRY(answer) link;
    char *root;
    char *id;
    struct access access;
    bool is_yes;
};

static struct {
    TAILQ_HEAD(, answer) list; /* The oldest first. */
    size_t counts[2];          /* By `is_yes`. */
    uint64_t version;
} all = {.list = TAILQ_HEAD_INITIALIZER(all.list)};

static void discard(struct answer *answer)
{
    TAILQ_REMOVE(&all.list, answer, link);
    all.counts[answer->is_yes]--;
    all.version += answer->is_yes;
    access_free(&answer->access);
    free(answer->root);
    free(answer->id);
    free(answer);
}

void answers_add(const char *root, const struct access *access, const char *id, bool is_yes)
{
    struct answer *const answer = memory_allocate(sizeof *answer);
    *answer = (struct answer){.root = memory_copy_text(root),
                              .id = memory_copy_text(id),
                              .access = access_copy(access),
                              .is_yes = is_yes};
    TAILQ_INSERT_TAIL(&all.list, answer, link);
    all.counts[is_yes]++;
    all.version += is_yes;
    struct answer *oldest = all.counts[false] > NO_MAX ? TAILQ_FIRST(&all.list) : NULL;
    while (oldest != NULL && oldest->is_yes) {
        oldest = TAILQ_NEXT(oldest, link);
    }
    if (oldest != NULL) {
        discard(oldest);
    }
}

void answers_remove(const char *id)
{
    struct answer *answer = TAILQ_FIRST(&all.list);
    while (answer != NULL && strcmp(answer->id, id) != 0) {
        answer = TAILQ_NEXT(answer, link);
    }
    if (answer != NULL) {
        discard(answer);
    }
}

bool answers_have_room(void)
{
    return all.counts[true] < YES_MAX;
}

bool answers_refuse(const char *root, const struct access *access)
{
    const struct answer *answer = NULL;
    TAILQ_FOREACH (answer, &all.list, link) {
        const struct access *const refused = &answer->access;
        /* A no to a host's name is a no to both of its ports. One to a folder or a wildcard leaves
         * the model free to ask for less. */
        const bool is_name = refused->kind == ACCESS_HOST && refused->value[0] != '*';
        if (!answer->is_yes && strcmp(answer->root, root) == 0 &&
            (access_includes(access, refused) || (is_name && access_includes(refused, access)))) {
            return true;
        }
    }
    return false;
}

uint64_t answers_version(void)
{
    return all.version;
}

void answers_apply(const char *root, struct policy *policy)
{
    const struct answer *answer = NULL;
    TAILQ_FOREACH (answer, &all.list, link) {
        const struct access *const access = &answer->access;
        if (!answer->is_yes || strcmp(answer->root, root) != 0) {
            continue;
        }
        if (access->kind != ACCESS_PORT) {
            char *const source = text_format("the answer to question %s", answer->id);
            policy_rules_add(&policy->rules,
                             &(struct policy_rule){.capability = access_capability(access->kind),
                                                   .allow = true,
                                                   .is_answer = true,
                                                   .match = access->value,
                                                   .source = source});
            free(source);
        } else if (policy->published.count < NETWORK_PORTS_MAX) {
            policy->published.items[policy->published.count++] = access->port;
        }
    }
}
