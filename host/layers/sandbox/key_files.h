/* Finds the files that connectors' settings name as their tokens and keys. */
#ifndef HOST_LAYERS_SANDBOX_KEY_FILES_H
#define HOST_LAYERS_SANDBOX_KEY_FILES_H

/* Adds those of every configuration folder to secret_paths.h. Blocks. */
void key_files_find(void);

#endif
