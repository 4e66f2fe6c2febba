#include "http/connection_table.h"

/* More than a listener accepts in one turn, so that each refusal gets its turn to be sent. */
enum { LEAVING_MAX = 128 };

void connection_table_init(struct connection_table *connection_table, size_t limit)
{
    *connection_table = (struct connection_table){.limit = limit};
    for (int rank = 0; rank < RANK_COUNT; rank++) {
        TAILQ_INIT(&connection_table->ranks[rank]);
    }
}

void connection_table_move(struct connection_table *connection_table, struct place *place,
                           enum rank rank)
{
    if (place->rank == rank) {
        return;
    }
    if (place->rank != RANK_NONE) {
        TAILQ_REMOVE(&connection_table->ranks[place->rank], place, link);
        connection_table->counts[place->rank]--;
    }
    place->rank = rank;
    if (rank != RANK_NONE) {
        TAILQ_INSERT_TAIL(&connection_table->ranks[rank], place, link);
        connection_table->counts[rank]++;
    }
}

bool connection_table_can_work(const struct connection_table *connection_table, bool brief)
{
    return connection_table->counts[RANK_WORKING] <
           connection_table->limit - connection_table->limit / (brief ? 8 : 4);
}

static size_t staying(const struct connection_table *connection_table)
{
    return connection_table->counts[RANK_STRANGER] + connection_table->counts[RANK_RESTING] +
           connection_table->counts[RANK_WORKING];
}

struct connection *connection_table_surplus(const struct connection_table *connection_table)
{
    enum rank rank = RANK_NONE;
    if (connection_table->counts[RANK_LEAVING] > LEAVING_MAX) {
        rank = RANK_LEAVING;
    } else if (staying(connection_table) > connection_table->limit) {
        /* Every client starts as a stranger, so strangers keep an eighth of the places. */
        rank = connection_table->counts[RANK_STRANGER] > connection_table->limit / 8 ? RANK_STRANGER
                                                                                     : RANK_RESTING;
    }
    const struct place *const oldest = TAILQ_FIRST(&connection_table->ranks[rank]);
    return oldest != NULL ? oldest->connection : NULL;
}

void connection_table_visit(const struct connection_table *connection_table, enum rank rank,
                            void (*visit)(struct connection *connection))
{
    const struct place *place = TAILQ_FIRST(&connection_table->ranks[rank]);
    while (place != NULL) {
        const struct place *const next = TAILQ_NEXT(place, link);
        visit(place->connection);
        place = next;
    }
}

bool connection_table_is_empty(const struct connection_table *connection_table)
{
    return staying(connection_table) + connection_table->counts[RANK_LEAVING] == 0;
}
