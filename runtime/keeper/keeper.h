/* The keeper: this executable in a helper mode. It starts one task at a time, owns everything that
 * the task starts, and reports an ending only when all of that is gone. */
#ifndef RUNTIME_KEEPER_KEEPER_H
#define RUNTIME_KEEPER_KEEPER_H

/* Serves task messages until the socket closes. Returns the exit status. */
int keeper_main(char *const *arguments);

#endif
