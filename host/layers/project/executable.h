/* The path by which a client is to start Sonbal. */
#ifndef HOST_LAYERS_PROJECT_EXECUTABLE_H
#define HOST_LAYERS_PROJECT_EXECUTABLE_H

/* Takes argv[0], which must last as long as the process. */
void executable_note_name(const char *name);

/* The absolute form of argv[0], with its links kept: package managers point a
 * lasting link at a folder that the next upgrade removes. If that is not this executable, or leads
 * through `root`, where commands could repoint it, this gives the real path. The caller frees the
 * result, which is NULL with errno set if no path is known. Blocks. */
char *executable_as_run(const char *root);

#endif
