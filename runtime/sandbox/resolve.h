/* Follows a path or a pattern through the path cache, to learn what it names and which symbolic
 * links decide that. Every path that comes back is real. */
#ifndef RUNTIME_SANDBOX_RESOLVE_H
#define RUNTIME_SANDBOX_RESOLVE_H

#include "runtime/sandbox/path_cache.h"

/* A zeroed one is empty. */
struct resolved {
    struct strings found;
    struct strings links;
    struct strings closed; /* Folders that could not be searched, or lie too deep. */
    struct strings spared; /* What an exception names inside a folder that was found. */
};

/* What is known of a path while there are too many to protect; see excess.h. */
enum path_history {
    PATH_PROTECTED, /* The last command found it protected. */
    PATH_NEW,       /* It has changed since the last command ended. */
    PATH_EXPOSED,   /* It lay open to a command, so it is left out. */
};

/* A zeroed one follows a literal path. */
struct resolve_options {
    /* `*` and `?` match within one name, and a name that is `**` matches any number of folders,
     * through no link. */
    bool has_wildcards;
    /* Patterns of what to leave alone. They follow no link, since a command could make one. */
    const struct strings *exceptions;
    /* `**` enters only the folders that lie in one of these, or on the way to one. */
    const struct strings *visible;
    /* What any pattern seeks after its `**`, so that one listing of a folder serves them all. */
    path_selection sought;
    enum path_history (*history)(const char *path); /* Optional. */
};

/* Adds what the absolute `path` leads to. `options` may be NULL. */
void resolve(const char *path, const struct resolve_options *options, struct resolved *resolved);
void resolved_free(struct resolved *resolved);

/* A pattern's part of `sought`. */
path_selection resolve_sought_by(const char *pattern);

/* The file that a literal path leads to, or NULL if there is none. */
struct path_node *resolve_node(const char *path);

/* The same, but a link at the end of the path is not followed. */
struct path_node *resolve_entry(const char *path);

bool resolve_exists(const char *path);

/* The deepest folder that holds more than half of the paths, which the caller frees. It sorts them.
 */
char *find_fullest_folder(struct strings *paths);

/* Opens a path with O_PATH and O_CLOEXEC, and fails if any name in it is a link, other than a last
 * one with O_NOFOLLOW in `flags`. */
int open_exactly(int folder, const char *path, int flags);

#endif
