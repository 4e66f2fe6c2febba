/* The Sonbal connector SDK, ABI version 1. SPDX-License-Identifier: 0BSD
 *
 * A connector is a shared object that carries MCP messages between some transport and Sonbal's
 * core. It does framing and authentication. The host does everything else: JSON-RPC, protocol
 * revisions, sessions, cancellation and the tools. A connector links no Sonbal library. It exports
 * one symbol, made by SONBAL_CONNECTOR(), and reaches the host through struct sonbal_host.
 *
 * Order of calls
 *   start -> (on_notification | on_reply | on_ready | watches | timers)... -> stop -> destroy
 *
 * Threads
 *   The host makes every call to a connector on one thread, the loop thread, and never from inside
 *   a host function. Nothing on that thread may block. A host function marked "Any thread" may also
 *   be called from the connector's own threads, from the entry of start until destroy returns. The
 *   others give SONBAL_WRONG_THREAD there. No C++ exception may leave a callback.
 *
 * Memory
 *   Nobody frees the other side's memory. A pointer that is passed in either direction is valid
 *   only until that call returns, unless its declaration says otherwise.
 *
 * Handles
 *   A handle is never 0 and is never reused. One that is finished, or that belongs to another
 *   connector, gives SONBAL_STALE and has no effect.
 *
 * Processes and signals
 *   The host owns signal handling (SIGPIPE is ignored) and reaps every child of the process, so a
 *   connector cannot wait for a child of its own. Its descriptors never reach a command.
 *
 * Compatibility
 *   A struct that starts with `size` grows only at its end. Whoever fills one in zeroes it and sets
 *   `size` to its sizeof; the reader treats members past `size` as zero. Numbers never change
 *   meaning. Treat a result that you do not know as a failure.
 */
#ifndef SONBAL_CONNECTOR_H
#define SONBAL_CONNECTOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SONBAL_ABI_VERSION 1U

/* Defined if this header has count_unread and timeout_ms. The running host may be older. */
#define SONBAL_HAS_COUNT_UNREAD 1

/* The same for set_state, peer and checking. A host that has the first has all three. */
#define SONBAL_HAS_SET_STATE 1

/* The longest message that the host accepts, in bytes. */
#define SONBAL_MESSAGE_MAX ((size_t)16 * 1024 * 1024)

/* The longest header value in a struct sonbal_message, without its NUL. */
#define SONBAL_HEADER_MAX 1024U

/* The status of a reply to a request that was cancelled or abandoned. It has no body. */
#define SONBAL_STATUS_CANCELLED 499U

typedef uint64_t sonbal_client;
typedef uint64_t sonbal_request;
typedef uint64_t sonbal_watch;
typedef uint64_t sonbal_timer;

enum sonbal_result {
    SONBAL_OK = 0,
    SONBAL_FAILED = 1,      /* The operation did not work. */
    SONBAL_INVALID = 2,     /* An argument breaks a rule in this header; the host logs which. */
    SONBAL_STALE = 3,       /* The handle is finished, or is not this connector's. */
    SONBAL_BUSY = 4,        /* A queue or a table is full; nothing was taken. */
    SONBAL_STOPPING = 5,    /* The server is shutting down and takes no new work. */
    SONBAL_WRONG_THREAD = 6 /* A loop-thread function was called from another thread. */
};

/* How a client context's messages relate to each other. */
enum sonbal_transport {
    /* One peer on one ordered stream, as with stdio. There are no headers. */
    SONBAL_TRANSPORT_STREAM = 0,
    /* Any number of peers speaking Streamable HTTP. The host checks headers against bodies, issues
     * and expires sessions, and answers 404 for a session that it does not know. */
    SONBAL_TRANSPORT_HTTP = 1,
    /* As HTTP, behind a relay that may drop headers and outlive this process: a missing header is
     * no fault, and a session that the host does not know is taken up. */
    SONBAL_TRANSPORT_RELAY = 2
};

enum sonbal_message_kind {
    /* `body` is one JSON-RPC message or batch, exactly as it arrived. */
    SONBAL_MESSAGE_JSONRPC = 0,
    /* The peer sent more than SONBAL_MESSAGE_MAX. `body` is any leading part of it, or empty, or
     * an object that has its id. The reply is a JSON-RPC error, with status 413. */
    SONBAL_MESSAGE_OVERSIZED = 1,
    /* End the session in `session_id` and cancel its requests, as HTTP's DELETE does. The reply's
     * status is 204, or 400, 404 or 405. */
    SONBAL_MESSAGE_END_SESSION = 2
};

enum sonbal_abandon_reason {
    /* Nobody wants the answer any more, as when a deadline passes: the work is cancelled. */
    SONBAL_ABANDON_CANCEL = 0,
    /* The peer's connection closed. The work is cancelled if its protocol revision says so, and
     * otherwise runs to its end. */
    SONBAL_ABANDON_DISCONNECT = 1
};

enum sonbal_log_level { SONBAL_LOG_ERROR = 0, SONBAL_LOG_WARNING = 1, SONBAL_LOG_INFO = 2 };

enum sonbal_event { SONBAL_READABLE = 1, SONBAL_WRITABLE = 2 };

enum sonbal_verdict { SONBAL_CHECK_OK = 0, SONBAL_CHECK_WARNING = 1, SONBAL_CHECK_FAILED = 2 };

/* Whether a connector can carry messages. It is ready until it says otherwise. */
enum sonbal_state {
    SONBAL_STATE_READY = 0,      /* It is listening, or connected. */
    SONBAL_STATE_CONNECTING = 1, /* Not yet, and nothing has gone wrong. */
    SONBAL_STATE_FAILING = 2     /* Not now. It may be retrying, or need the operator. */
};

/* What a connector submits. The host copies all of it. */
struct sonbal_message {
    uint32_t size;
    enum sonbal_message_kind kind;
    const char *body; /* Needs no NUL. At most SONBAL_MESSAGE_MAX bytes. */
    size_t body_length;
    /* The connector's own pointer. The host only hands it back, in struct sonbal_output. */
    void *context;
    /* Header values without surrounding white space; NULL when absent. One that is longer than
     * SONBAL_HEADER_MAX gets a reply with status 400. */
    const char *protocol_version; /* MCP-Protocol-Version */
    const char *method;           /* Mcp-Method */
    const char *name;             /* Mcp-Name, not decoded */
    const char *session_id;       /* Mcp-Session-Id */
    /* How long after submit the transport gives up on the reply, or 0 for never. A run or a poll
     * then ends early enough to answer with the output that it has. The connector still calls
     * abandon if the time passes. Added after 0.1.0; an older host ignores it. */
    uint32_t timeout_ms;
    /* Who sent it, as far as the transport knows, such as an address or an account; or NULL. Its
     * first 128 bytes go into the event log and `sonbal status`, so never put a secret in it. Added
     * after 0.1.0; an older host ignores it. */
    const char *peer;
};

/* What the host sends back for a submitted message. */
struct sonbal_output {
    uint32_t size;
    /* In a reply, what a Streamable HTTP server would answer: 200, 202 when there is nothing to
     * say, 204, 4xx, 503 at shutdown, or SONBAL_STATUS_CANCELLED. 0 in a notification. */
    uint32_t status;
    sonbal_client client;
    sonbal_request request;
    void *context; /* From the struct sonbal_message. */
    /* UTF-8 JSON with no line break in it and no NUL after it. Send nothing if the length is 0. */
    const char *body;
    size_t body_length;
    /* A new session, for the Mcp-Session-Id header; otherwise NULL. Visible ASCII. */
    const char *session_id;
};

/* What a connector starts from. It and its strings stay valid until destroy or diagnose returns. */
struct sonbal_settings {
    uint32_t size;
    const char *host_version;
    /* NAME.json from the configuration folder, with the command line's overrides: always a valid
     * JSON object, NUL-terminated, and "{}" when there is no file. Refuse a key that you do not
     * know, with reject_setting. */
    const char *config;
    const char *config_path; /* Where that file is, or would be. */
    /* The state folder. It may not exist: call make_state_dir before writing in it. */
    const char *state_dir;
    /* Where take_credential's descriptor came from, for messages: "descriptor 3" or a path. */
    const char *credential_source;
    /* Not 0 under `sonbal connectors check`, whose core runs no command. Start as usual, but stay
     * away from real clients: join no live service, and listen on no address that they know. Added
     * after 0.1.0, so check `size` first. */
    uint32_t checking;
};

/* `events` holds the enum sonbal_event bits that are ready. After an error or a hang-up, all that
 * were asked for are set, so that the next read or write finds the cause. */
typedef void sonbal_watch_fn(void *context, unsigned events);
typedef void sonbal_timer_fn(void *context);

/* The host's functions. Pass the table itself as the first argument; it stays valid until destroy
 * or diagnose returns. Every function that returns a result can return SONBAL_INVALID. */
struct sonbal_host {
    uint32_t size;
    uint32_t abi_version;

    /* Opens a client context: the scope of sessions, request ids and back-pressure. Tokens and jobs
     * belong to the server, not to a context. Gives SONBAL_BUSY when the connector has 1,024 open,
     * or SONBAL_STOPPING. Any thread. */
    enum sonbal_result (*client_open)(const struct sonbal_host *host,
                                      enum sonbal_transport transport, sonbal_client *client);

    /* Closes a context and cancels its requests, each of which still gets its on_reply. Jobs go on.
     * Contexts that are open at destroy are closed by the host. Any thread. */
    enum sonbal_result (*client_close)(const struct sonbal_host *host, sonbal_client client);

    /* Back-pressure on the host, for a peer that is not reading. While `paused` is not 0 the host
     * starts none of this context's queued messages and drops its notifications. Work that has
     * started still gets its reply; see also count_unread. Any thread. */
    enum sonbal_result (*client_pause)(const struct sonbal_host *host, sonbal_client client,
                                       int paused);

    /* Queues a message. A context's messages start in order and finish in any order. After
     * SONBAL_OK there is exactly one on_reply for it, whatever happens, and before stop; that is
     * where to free `context`. `request` may be NULL. It is written before the message is queued,
     * but from another thread on_reply, or on_ready, can run before submit has returned.
     * SONBAL_BUSY is back-pressure on the connector: the context has 1,024 messages unanswered, or
     * the connector 64 MiB not yet started. Keep the message, stop reading, and submit it again
     * after on_ready. Also gives SONBAL_STALE or SONBAL_STOPPING. Any thread. */
    enum sonbal_result (*submit)(const struct sonbal_host *host, sonbal_client client,
                                 const struct sonbal_message *message, sonbal_request *request);

    /* Gives up on a request. Its on_reply still comes, once its processes are gone. A job that it
     * started goes on. SONBAL_STALE means that it was answered or abandoned already; a threaded
     * connector must expect that, because the reply can be on its way. Any thread. */
    enum sonbal_result (*abandon)(const struct sonbal_host *host, sonbal_request request,
                                  enum sonbal_abandon_reason reason);

    /* Writes one line to the server's log, after the connector's name. Control characters are
     * escaped, and text past 2,000 bytes is cut. Never log a secret. Any thread. */
    void (*log)(const struct sonbal_host *host, enum sonbal_log_level level, const char *text);

    /* As set_state, but changes only the text. The host reports readiness to a service manager by
     * itself, once every connector has started. Any thread. */
    void (*set_status)(const struct sonbal_host *host, const char *text);

    /* Calls `ready` for as long as `descriptor` is ready for any of `events` (enum sonbal_event
     * bits; 0 waits for nothing). A regular file is always ready. The descriptor stays the
     * connector's, with its flags unchanged; it can have one watch, which must be closed before it
     * is. Gives SONBAL_BUSY at 4,096 watches, or SONBAL_FAILED. Loop thread. */
    enum sonbal_result (*watch_open)(const struct sonbal_host *host, int descriptor,
                                     unsigned events, sonbal_watch_fn *ready, void *context,
                                     sonbal_watch *watch);

    /* Replaces the events that a watch waits for. Loop thread. */
    enum sonbal_result (*watch_update)(const struct sonbal_host *host, sonbal_watch watch,
                                       unsigned events);

    /* Ends a watch; its function is not called again. Loop thread. */
    enum sonbal_result (*watch_close)(const struct sonbal_host *host, sonbal_watch watch);

    /* Calls `expired` once, after at least `milliseconds`; the handle is finished by then. `timer`
     * may be NULL. Gives SONBAL_BUSY at 4,096 timers. Loop thread. */
    enum sonbal_result (*timer_start)(const struct sonbal_host *host, uint64_t milliseconds,
                                      sonbal_timer_fn *expired, void *context, sonbal_timer *timer);

    /* Ends a timer that has not expired. Loop thread. */
    enum sonbal_result (*timer_cancel)(const struct sonbal_host *host, sonbal_timer timer);

    /* Asks the whole server to shut down. With SONBAL_OK, messages already submitted get half a
     * second to finish and the exit status is 0. With anything else they are cancelled and it is 1;
     * log the cause first. Any thread. */
    void (*request_shutdown)(const struct sonbal_host *host, enum sonbal_result result);

    /* Says that the stop which `stop` began is complete. It may be called inside `stop`. Any
     * thread. */
    void (*stopped)(const struct sonbal_host *host);

    /* Reports a fault in the top-level `key` of the configuration, or in all of it if `key` is
     * NULL. The host adds the file and line, or the flag, that it came from. Word `problem` as
     * "what is wrong; what to do", naming the key, and then fail. Only inside start or diagnose. */
    void (*reject_setting)(const struct sonbal_host *host, const char *key, const char *problem);

    /* Hands over the descriptor that holds the operator's credential for this connector, or gives
     * -1 if there is none or it was taken. Read it and close it before returning. The process is
     * non-dumpable by then. The host closes one that nobody takes. If the credential could be
     * another connector's, this gives -1 and the server does not start. Only inside start or
     * diagnose. */
    int (*take_credential)(const struct sonbal_host *host);

    /* Makes the state folder, with mode 0700, if it is missing. After SONBAL_FAILED the host has
     * logged the cause. Only inside start or diagnose. */
    enum sonbal_result (*make_state_dir)(const struct sonbal_host *host);

    /* Reports one step of a diagnosis. `cure` is NULL for a step that passed. Only inside
     * diagnose. */
    void (*report)(const struct sonbal_host *host, const char *step, enum sonbal_verdict verdict,
                   const char *detail, const char *cure);

    /* Tells the host how much memory the connector holds for replies that peers have not read: pass
     * the bytes when they are kept, and their negative when they are freed. The host adds up all
     * connectors, and makes results smaller while the sum is large. Once a connector has called
     * this, large replies to its paused contexts wait in the host until the pause or the server
     * ends. For a connector that never calls it, the host counts each reply that leaves a context
     * paused as unread until that pause ends. Gives SONBAL_INVALID if the connector's total would
     * be negative. Added after 0.1.0, so check `size` first. Any thread. */
    enum sonbal_result (*count_unread)(const struct sonbal_host *host, ptrdiff_t change);

    /* Reports the connector's state, with a few words such as "connected to HOST", of which the
     * first 511 bytes are kept. `sonbal status` and the service manager show it, and the event log
     * records each change. Never put a secret in it. Added after 0.1.0, so check `size` first. Any
     * thread. */
    void (*set_state)(const struct sonbal_host *host, enum sonbal_state state, const char *text);
};

/* What a connector exports. `state` is whatever start stored. Optional members may be NULL. */
struct sonbal_connector {
    uint32_t size;
    uint32_t abi_version;
    /* 1 to 32 of a-z, 0-9, '-' and '_'. It names the configuration file, NAME.json, so it is not
     * "sonbal" or "sandbox". */
    const char *name;
    const char *summary; /* Optional. One line, for `sonbal connectors`. */

    /* Starts serving. It is called once, before any message is served, and may block briefly (to
     * read a file or bind a socket), but not for the network. To fail: release everything, log the
     * cause and the cure, and return SONBAL_FAILED; nothing else is called then, not even
     * on_reply for what it has submitted, and the server exits. */
    enum sonbal_result (*start)(const struct sonbal_host *host,
                                const struct sonbal_settings *settings, void **state);

    /* The one and final answer to a submitted message. Its request handle is finished. */
    void (*on_reply)(void *state, const struct sonbal_output *reply);

    /* Optional. A message for the peer that comes before a request's reply, such as progress. Pass
     * it on as it is: it can also be a request of the host's own, whose response is submitted like
     * any other message. A SONBAL_TRANSPORT_RELAY context gets no such request. */
    void (*on_notification)(void *state, const struct sonbal_output *notification);

    /* Optional. A context that was told SONBAL_BUSY can try again. */
    void (*on_ready)(void *state, sonbal_client client);

    /* Optional. The server is shutting down, and every reply has been delivered. Send what is still
     * due, then call host->stopped. Watches and timers go on until then. After 300 ms the host
     * stops waiting, and says so. */
    void (*stop)(void *state);

    /* Optional. Joins threads, closes descriptors, wipes secrets and frees `state`. The host closes
     * any watch or timer that is left. If this has not returned 2 s after the shutdown began, the
     * process exits without it. */
    void (*destroy)(void *state);

    /* Optional. `sonbal doctor --connector NAME` calls this instead of start. Check each thing that
     * start and the transport need, and pass each to host->report. It may block, for up to 60 s in
     * all. Only log, report, reject_setting, take_credential and make_state_dir work here. */
    void (*diagnose)(const struct sonbal_host *host, const struct sonbal_settings *settings);
};

/* The one exported symbol. */
__attribute__((visibility("default"))) extern const struct sonbal_connector sonbal_connector;

/* Defines it, from the members after abi_version:
 *   SONBAL_CONNECTOR(.name = "demo", .start = demo_start, .on_reply = demo_reply);
 * C++ before C++20 gives all of the members in order, without their names. */
#if defined(__cplusplus) && __cplusplus < 202002L
#define SONBAL_CONNECTOR(...)                                                                      \
    const struct sonbal_connector sonbal_connector = {sizeof(struct sonbal_connector),             \
                                                      SONBAL_ABI_VERSION, __VA_ARGS__}
#else
#define SONBAL_CONNECTOR(...)                                                                      \
    const struct sonbal_connector sonbal_connector = {                                             \
        .size = sizeof(struct sonbal_connector), .abi_version = SONBAL_ABI_VERSION, __VA_ARGS__}
#endif

#ifdef __cplusplus
}
#endif

#endif
