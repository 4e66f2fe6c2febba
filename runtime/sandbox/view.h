/* Looking at paths as a root's commands see them, from outside their sandbox. */
#ifndef RUNTIME_SANDBOX_VIEW_H
#define RUNTIME_SANDBOX_VIEW_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* The descriptors of a mount tree. The namespace only keeps the mounts in place. */
enum { VIEW_TOP, VIEW_NAMESPACE, VIEW_DESCRIPTOR_COUNT };

struct view_entry {
    struct stat status;
    uint64_t mount; /* The mount's ID. */
    bool is_mount_point;
    bool is_read_only;
};

/* Finds the absolute `path` under `top`, and follows a link in its last name only if `follow` says
 * so. It opens nothing but an O_PATH descriptor. Returns false and sets errno. Blocks. */
bool view_look(int top, const char *path, bool follow, struct view_entry *entry);

/* The same, but it returns that descriptor, or -1. */
int view_open(int top, const char *path, bool follow);

#endif
