/* A second defence against a link that a command swaps in. meson picks linux_confine.c or
 * freebsd_confine.c. */
#ifndef HELPERS_HISTORY_CONFINE_H
#define HELPERS_HISTORY_CONFINE_H

/* From now on this process can write only under the two folders, if the kernel can enforce that. */
void confine_writes(const char *root, const char *stores);

#endif
