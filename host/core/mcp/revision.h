/* The revisions of MCP that are served. Those before REVISION_STATELESS start with `initialize`. */
#ifndef HOST_CORE_MCP_REVISION_H
#define HOST_CORE_MCP_REVISION_H

enum revision {
    REVISION_2024_11_05,
    REVISION_2025_03_26,
    REVISION_2025_06_18,
    REVISION_2025_11_25,
    REVISION_2026_07_28,
    REVISION_UNKNOWN,

    REVISION_WITH_BATCHES = REVISION_2025_03_26,
    REVISION_LAST_WITH_SESSIONS = REVISION_2025_11_25,
    REVISION_STATELESS = REVISION_2026_07_28,
};

#define META_KEY(name) "io.modelcontextprotocol/" name

/* `name` may be NULL. */
enum revision revision_find(const char *name);

const char *revision_name(enum revision revision);

#endif
