/* The programs in helpers/, which are installed beside the connectors. */
#ifndef HOST_BASE_CONFIG_HELPER_PROGRAM_H
#define HOST_BASE_CONFIG_HELPER_PROGRAM_H

/* The path of this installation's helper `name`, whether or not it is there. The caller frees it.
 */
char *helper_program_path(const char *name);

#endif
