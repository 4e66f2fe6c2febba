/* The path by which a client is to start Sonbal. */
#ifndef HOST_PROJECT_EXECUTABLE_H
#define HOST_PROJECT_EXECUTABLE_H

/* The absolute form of `spelled`, which is argv[0], with its links kept: package managers point a
 * lasting link at a folder that the next upgrade removes. If that is not this executable, or leads
 * through `root`, where commands could repoint it, this gives the real path. The caller frees the
 * result, which is NULL with errno set if no path is known. Blocks. */
char *executable_as_run(const char *spelled, const char *root);

#endif
