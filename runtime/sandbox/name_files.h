/* The resolver's files for a sandbox that has a private network. They send every name but the
 * machine's own to Sonbal's name server (runtime/egress/names.h), as the program spelled it. */
#ifndef RUNTIME_SANDBOX_NAME_FILES_H
#define RUNTIME_SANDBOX_NAME_FILES_H

#include <stddef.h>

enum name_file { NAME_FILE_RESOLVER, NAME_FILE_HOSTS, NAME_FILE_SWITCH, NAME_FILE_COUNT };

/* Where programs look for it. */
const char *name_file_place(enum name_file file);

/* The file to show there. It is made on first use, as in scratch.h. */
const char *name_file_source(enum name_file file);

#endif
