/* The last thing that `sonbal init` prints: how to connect a client to the project. */
#ifndef HOST_CLI_INIT_CLIENT_SETTINGS_H
#define HOST_CLI_INIT_CLIENT_SETTINGS_H

void client_settings_print(const char *root);

#endif
