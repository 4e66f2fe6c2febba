/* A script that takes the place of one of the user's programs which the sandbox does not show, so
 * that a command fails instead of going on without it or with another. */
#ifndef HOST_LAYERS_USER_SETTINGS_STAND_IN_H
#define HOST_LAYERS_USER_SETTINGS_STAND_IN_H

/* The script runs `program` if a rule has opened it since, and otherwise prints `cure` and exits
 * with 127. `program` may be NULL. The caller frees the text. */
char *stand_in_script(const char *program, const char *cure);

#endif
