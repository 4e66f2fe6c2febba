/* Version 1 of the ABI, in numbers and types. It is compiled against today's header and against the
 * frozen one. Lines are added here, and never changed. Offsets are for 32 and 64 bits alike. */
#include <sonbal/connector.h>

#define WORD sizeof(void *)
#define VALUE(name, value) _Static_assert((name) == (value), #name " has changed")

/* The member comes after `bytes` bytes and `words` pointers, and has this type. */
#define MEMBER(type, member, bytes, words, ...)                                                    \
    _Static_assert(                                                                                \
        offsetof(struct type, member) == (bytes) + (words)*WORD &&                                 \
            __builtin_types_compatible_p(__typeof__(((struct type *)0)->member), __VA_ARGS__),     \
        #type "." #member " has changed")

#define HOST(index, result, member, ...)                                                           \
    MEMBER(sonbal_host, member, 8, index, result (*)(__VA_ARGS__))
#define CONNECTOR(index, member, ...) MEMBER(sonbal_connector, member, 8, index, __VA_ARGS__)

typedef const struct sonbal_host *host;
typedef const char *text;
typedef enum sonbal_result result;

VALUE(SONBAL_ABI_VERSION, 1);
VALUE(SONBAL_MESSAGE_MAX, 16777216);
VALUE(SONBAL_HEADER_MAX, 1024);
VALUE(SONBAL_STATUS_CANCELLED, 499);
VALUE(sizeof(enum sonbal_result), 4);
VALUE(sizeof(enum sonbal_message_kind), 4);
VALUE(SONBAL_OK, 0);
VALUE(SONBAL_FAILED, 1);
VALUE(SONBAL_INVALID, 2);
VALUE(SONBAL_STALE, 3);
VALUE(SONBAL_BUSY, 4);
VALUE(SONBAL_STOPPING, 5);
VALUE(SONBAL_WRONG_THREAD, 6);
VALUE(SONBAL_TRANSPORT_STREAM, 0);
VALUE(SONBAL_TRANSPORT_HTTP, 1);
VALUE(SONBAL_TRANSPORT_RELAY, 2);
VALUE(SONBAL_MESSAGE_JSONRPC, 0);
VALUE(SONBAL_MESSAGE_OVERSIZED, 1);
VALUE(SONBAL_MESSAGE_END_SESSION, 2);
VALUE(SONBAL_ABANDON_CANCEL, 0);
VALUE(SONBAL_ABANDON_DISCONNECT, 1);
VALUE(SONBAL_LOG_ERROR, 0);
VALUE(SONBAL_LOG_WARNING, 1);
VALUE(SONBAL_LOG_INFO, 2);
VALUE(SONBAL_READABLE, 1);
VALUE(SONBAL_WRITABLE, 2);
VALUE(SONBAL_CHECK_OK, 0);
VALUE(SONBAL_CHECK_WARNING, 1);
VALUE(SONBAL_CHECK_FAILED, 2);

MEMBER(sonbal_message, size, 0, 0, uint32_t);
MEMBER(sonbal_message, kind, 4, 0, enum sonbal_message_kind);
MEMBER(sonbal_message, body, 8, 0, text);
MEMBER(sonbal_message, body_length, 8, 1, size_t);
MEMBER(sonbal_message, context, 8, 2, void *);
MEMBER(sonbal_message, protocol_version, 8, 3, text);
MEMBER(sonbal_message, method, 8, 4, text);
MEMBER(sonbal_message, name, 8, 5, text);
MEMBER(sonbal_message, session_id, 8, 6, text);

MEMBER(sonbal_output, size, 0, 0, uint32_t);
MEMBER(sonbal_output, status, 4, 0, uint32_t);
MEMBER(sonbal_output, client, 8, 0, uint64_t);
MEMBER(sonbal_output, request, 16, 0, uint64_t);
MEMBER(sonbal_output, context, 24, 0, void *);
MEMBER(sonbal_output, body, 24, 1, text);
MEMBER(sonbal_output, body_length, 24, 2, size_t);
MEMBER(sonbal_output, session_id, 24, 3, text);

MEMBER(sonbal_settings, size, 0, 0, uint32_t);
MEMBER(sonbal_settings, host_version, 0, 1, text);
MEMBER(sonbal_settings, config, 0, 2, text);
MEMBER(sonbal_settings, config_path, 0, 3, text);
MEMBER(sonbal_settings, state_dir, 0, 4, text);
MEMBER(sonbal_settings, credential_source, 0, 5, text);

MEMBER(sonbal_host, size, 0, 0, uint32_t);
MEMBER(sonbal_host, abi_version, 4, 0, uint32_t);
HOST(0, result, client_open, host, enum sonbal_transport, uint64_t *);
HOST(1, result, client_close, host, uint64_t);
HOST(2, result, client_pause, host, uint64_t, int);
HOST(3, result, submit, host, uint64_t, const struct sonbal_message *, uint64_t *);
HOST(4, result, abandon, host, uint64_t, enum sonbal_abandon_reason);
HOST(5, void, log, host, enum sonbal_log_level, text);
HOST(6, void, set_status, host, text);
HOST(7, result, watch_open, host, int, unsigned, void (*)(void *, unsigned), void *, uint64_t *);
HOST(8, result, watch_update, host, uint64_t, unsigned);
HOST(9, result, watch_close, host, uint64_t);
HOST(10, result, timer_start, host, uint64_t, void (*)(void *), void *, uint64_t *);
HOST(11, result, timer_cancel, host, uint64_t);
HOST(12, void, request_shutdown, host, result);
HOST(13, void, stopped, host);
HOST(14, void, reject_setting, host, text, text);
HOST(15, int, take_credential, host);
HOST(16, result, make_state_dir, host);
HOST(17, void, report, host, text, enum sonbal_verdict, text, text);

MEMBER(sonbal_connector, size, 0, 0, uint32_t);
MEMBER(sonbal_connector, abi_version, 4, 0, uint32_t);
CONNECTOR(0, name, text);
CONNECTOR(1, summary, text);
CONNECTOR(2, start, result (*)(host, const struct sonbal_settings *, void **));
CONNECTOR(3, on_reply, void (*)(void *, const struct sonbal_output *));
CONNECTOR(4, on_notification, void (*)(void *, const struct sonbal_output *));
CONNECTOR(5, on_ready, void (*)(void *, uint64_t));
CONNECTOR(6, stop, void (*)(void *));
CONNECTOR(7, destroy, void (*)(void *));
CONNECTOR(8, diagnose, void (*)(host, const struct sonbal_settings *));

/* What was added after 0.1.0, and is not in the frozen header. */
#ifdef SONBAL_HAS_COUNT_UNREAD
MEMBER(sonbal_message, timeout_ms, 8, 7, uint32_t);
HOST(18, result, count_unread, host, ptrdiff_t);
#endif
#ifdef SONBAL_HAS_SET_STATE
VALUE(SONBAL_STATE_READY, 0);
VALUE(SONBAL_STATE_CONNECTING, 1);
VALUE(SONBAL_STATE_FAILING, 2);
MEMBER(sonbal_message, peer, 8, 8, text);
MEMBER(sonbal_settings, checking, 0, 6, uint32_t);
HOST(19, void, set_state, host, enum sonbal_state, text);
#endif
