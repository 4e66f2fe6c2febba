/* Restarting the server where no service manager can first end everything that it left behind. */
#ifndef HOST_CLI_SERVICE_SUPERVISOR_H
#define HOST_CLI_SERVICE_SUPERVISOR_H

/* Forks, and returns in the child, which is to be the server. When that ends, the parent kills what
 * is left and forks again, so this can return many times; the parent itself never returns. It exits
 * with 0 when it is signalled to stop, and with 1 when a restart would not help. If it is killed,
 * so is the server.
 *
 * Nothing is executed between servers, so a hidden process stays hidden and keeps descriptor 3.
 * Call it before any thread or loop exists. */
void supervise(void);

#endif
