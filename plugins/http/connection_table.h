/* The open connections, in ranks by how much they deserve their place, and oldest first in each.
 * Peers without the token can therefore crowd out only each other. */
#ifndef SONBAL_HTTP_CONNECTION_TABLE_H
#define SONBAL_HTTP_CONNECTION_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

enum rank {
    RANK_NONE,     /* Not in the table. */
    RANK_LEAVING,  /* Being refused or closed. These have a bound of their own. */
    RANK_STRANGER, /* Has never shown the token. */
    RANK_RESTING,  /* Has shown it, and waits for nothing. */
    RANK_WORKING,  /* Has a request under way, and is never displaced. */
    RANK_COUNT,
};

struct connection;

/* Embed it, zeroed but for `connection`. */
struct place {
    struct connection *connection;
    enum rank rank;
    TAILQ_ENTRY(place) link;
};

struct connection_table {
    size_t limit;
    size_t counts[RANK_COUNT];
    TAILQ_HEAD(, place) ranks[RANK_COUNT];
};

void connection_table_init(struct connection_table *connection_table, size_t limit);

/* Puts a place last in a rank, unless it is in that rank already. */
void connection_table_move(struct connection_table *connection_table, struct place *place,
                           enum rank rank);

/* Whether one more can be working. Three quarters of the places are for any request, and an eighth
 * more for brief ones. The rest never work, so that a newcomer finds a place. */
bool connection_table_can_work(const struct connection_table *connection_table, bool brief);

/* Who must give way because the table is over a bound, or NULL. */
struct connection *connection_table_surplus(const struct connection_table *connection_table);

/* Calls `visit` for each in a rank. It may move or free only the connection that it is given. */
void connection_table_visit(const struct connection_table *connection_table, enum rank rank,
                            void (*visit)(struct connection *connection));

bool connection_table_is_empty(const struct connection_table *connection_table);

#endif
