#include "runtime/egress/refusals.h"

#include <stdlib.h>

/* A name that was only looked up has no port. */
static char *spell(const struct endpoint *target)
{
    return target->port != 0 ? text_format("%s:%u", target->host, target->port)
                             : memory_copy_text(target->host);
}

char *refusal_word(const struct endpoint *target, const char *cause, const char *allow_options)
{
    /* A shell would take the brackets of an IPv6 address for a pattern. */
    const char *const quote = target->host[0] == '[' ? "'" : "";
    char *const name = spell(target);
    char *const explanation =
        text_format("The sandbox refused %s: %s. Only the user can add a sandbox_network rule "
                    "for it to sandbox.json, with: sonbal allow %s%s%s%s",
                    name, cause, quote, name, quote, allow_options != NULL ? allow_options : "");
    free(name);
    return explanation;
}

char *refusal_explain(const struct endpoint *target, struct host_ruling ruling)
{
    char *const cause =
        ruling.verdict == HOST_DENIED
            ? text_format("a deny rule matches it first (%s), and would have to be removed",
                          ruling.origin)
            : memory_copy_text(ruling.verdict == HOST_INTERNAL
                                   ? "it has a loopback or private address, or one of this "
                                     "machine's own, which only an exact rule reaches"
                                   : "no rule allows it");
    char *const explanation = refusal_word(target, cause, ruling.allow_options);
    free(cause);
    return explanation;
}

void refusals_add(struct refusals *refusals, const struct endpoint *target, const char *explanation)
{
    char *const name = spell(target);
    if (!strings_contain(&refusals->targets, name)) {
        if (refusals->targets.count < REFUSALS_MAX) {
            strings_add(&refusals->targets, name);
            strings_add(&refusals->explanations, explanation);
        } else {
            refusals->overflowed = true;
        }
    }
    free(name);
}

void refusals_free(struct refusals *refusals)
{
    strings_free(&refusals->targets);
    strings_free(&refusals->explanations);
    refusals->overflowed = false;
}
