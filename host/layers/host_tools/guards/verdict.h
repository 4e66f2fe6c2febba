/* What a guard says of a call. */
#ifndef HOST_LAYERS_HOST_TOOLS_GUARDS_VERDICT_H
#define HOST_LAYERS_HOST_TOOLS_GUARDS_VERDICT_H

/* From the mildest to the strictest. */
enum verdict_kind {
    VERDICT_RUN,
    VERDICT_ASK, /* Unless an `allow` pattern matches. */
    VERDICT_ALWAYS_ASK,
    VERDICT_REFUSE,
};

struct verdict {
    enum verdict_kind kind;
    const char *reason; /* A literal, or text of the plan that holds it; NULL with VERDICT_RUN. */
};

/* Keeps the stricter of the two, or the first of two that are alike. */
static inline void verdict_raise(struct verdict *verdict, enum verdict_kind kind,
                                 const char *reason)
{
    if (kind > verdict->kind) {
        *verdict = (struct verdict){kind, reason};
    }
}

#endif
