/* The user's settings for Maven and Gradle, as commands get them. Both functions block. */
#ifndef HOST_LAYERS_USER_SETTINGS_MAVEN_H
#define HOST_LAYERS_USER_SETTINGS_MAVEN_H

#include "host/layers/user_settings/carried.h"

/* Adds settings.xml with only its mirrors and repositories, and names the servers' logins. */
void maven_carry(struct carried *carried);

/* Gradle's repositories are chosen by scripts, from which no secret can be removed. If the user has
 * such a script, this adds one that fails the build and gives the cure. */
void gradle_carry(struct carried *carried);

#endif
