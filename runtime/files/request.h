/* What the file helper is asked, and what it answers. Neither holds a pointer. */
#ifndef RUNTIME_FILES_REQUEST_H
#define RUNTIME_FILES_REQUEST_H

#include "runtime/files/encoding.h"
#include "runtime/files/file_rules.h"
#include "runtime/files/match.h"

#include <stdbool.h>
#include <stdint.h>

enum file_operation { FILE_READ, FILE_WRITE, FILE_EDIT, FILE_LIST };

/* Bounds on a file's size. An edit is subject to all three. */
enum file_limit { LIMIT_READ, LIMIT_WRITE, LIMIT_EDIT, LIMIT_COUNT };

enum { LIST_ENTRIES_MAX = 1000, LIST_BYTES_MAX = 64 * 1024 };

/* Bounds on the sorted names that a listing hands to the server for its later pages. */
enum { LIST_AHEAD_NAMES_MAX = 128 * 1024, LIST_AHEAD_BYTES_MAX = 4 * 1024 * 1024 };

enum { FILE_NAME_BYTES = 256 };

/* An edit's diff has about EDIT_DIFF_BYTES. A list of edits writes nothing if finding all of them
 * takes longer than EDIT_PLANNING_MS. */
enum { EDITS_MAX = 1000, EDIT_DIFF_BYTES = 4000, EDIT_PLANNING_MS = 10 * 1000 };

/* An edit's input is a series of these, each followed by a path, a NUL, the old text and the new.
 */
struct edit_request {
    uint32_t old_length;
    uint32_t new_length;
    uint32_t replace_all;
    uint32_t check_revision;
    uint64_t expected_revision; /* Of the file before any of the edits. */
};

struct file_request {
    enum file_operation operation;
    bool check_revision;
    uint64_t expected_revision;
    /* For a read: the content is where the path leads, from the root and without links. It may be a
     * folder. A file is checked as for reading. */
    bool only_locates;
    uint64_t offset;
    uint64_t start_line;    /* From 1; 0 reads from `offset` instead. */
    uint64_t line_count;    /* 0 is no limit. */
    uint64_t maximum_bytes; /* Of a read's content, or roughly of a listing's result. */
    /* The input is what to write; the edits; or the name to list from. */
    uint64_t input_length;
    uint64_t edit_count;
    /* For a listing with `check_revision`: that name is followed by the next ones, each after a
     * NUL, as they were at `expected_revision`. This says that the folder had no more than those.
     */
    bool names_are_all;
    bool has_rules;               /* The arguments after the path are rules for file_rules_judge. */
    uint64_t limits[LIMIT_COUNT]; /* 0 is no limit. */
};

enum file_status {
    FILE_OK,
    FILE_ROOT_REPLACED,
    FILE_PATH_REFUSED,
    FILE_NOT_FOUND,
    FILE_ACCESS_DENIED,
    FILE_NOT_REGULAR,
    FILE_OUT_OF_RANGE,
    FILE_REVISION_MISMATCH,
    FILE_CHANGED,
    FILE_AGAINST_RULES,
    FILE_TOO_LARGE,
    FILE_NO_MATCH,
    FILE_AMBIGUOUS,
    FILE_OTHER_SPELLING, /* A name in the path is stored in another Unicode form, as `name`. */
    FILE_ENCODING,       /* The edit would mix encodings, or the file is invalid in its own. */
    FILE_METADATA,       /* Only a new inode could take the content, and not the metadata. */
    FILE_BUSY,           /* Another program holds a lease, or would go on writing a lost inode. */
    FILE_CONFLICT,       /* Another program wrote at the same moment; its version is in `name`. */
    FILE_FAILED,
    FILE_STATUS_COUNT,
};

/* What became of the inode of a file that was written. */
enum file_inode {
    INODE_KEPT,
    INODE_NEW_FOR_LINKS,   /* Its other hard links keep the old content. */
    INODE_NEW_FOR_READERS, /* The programs that have it open keep the old content. */
    INODE_NEW,             /* The file system could not keep it. */
    INODE_NEW_BARE,        /* The same, and its owner, access list or attributes were lost. */
};

/* An edit's content, also after a failure, is one of these for each edit, and then the diff or, for
 * FILE_NO_MATCH, the nearest text. Only that of a file's first edit is filled in. */
struct edit_outcome {
    uint32_t is_written; /* After a failure: it could not be put back. */
    enum file_inode inode;
    uint64_t revision;
    uint64_t size;
    uint64_t replacements;
};

/* The helper writes this on its standard output, and then `length` bytes of content. */
struct file_answer {
    enum file_status status;
    int error;     /* The errno behind the status, if there is one. */
    uint32_t mode; /* The file's st_mode, once it was found. */
    uint32_t at_end;
    uint64_t revision;
    uint64_t file_size;
    uint64_t offset;
    /* When reading by line: the line that holds the next byte, or for FILE_OUT_OF_RANGE, how many
     * lines there are. For FILE_NO_MATCH, where the nearest text starts. */
    uint64_t line;
    enum file_verdict verdict; /* For FILE_AGAINST_RULES. */
    uint32_t through_link;     /* The verdict is on where the path leads, not on its spelling. */
    enum file_limit limit;     /* For FILE_TOO_LARGE, with the size in `file_size`. */
    /* For an edit. With FILE_NO_MATCH, those of the old text's first line alone. */
    struct matches matches;
    uint32_t edit;               /* The index of the edit that the answer is about. */
    enum file_encoding encoding; /* What the file declared before the operation. */
    uint32_t not_utf8;           /* For an edit: it declares nothing, and is not UTF-8 text. */
    uint32_t space_differs; /* For FILE_NO_MATCH: the old text is there, but for white space. */
    enum file_inode inode;
    uint32_t
        replaced; /* For a write: the file existed. The next three are about its old content. */
    uint32_t dropped_bom;
    uint32_t dropped_crlf;
    uint64_t old_size;
    char name[FILE_NAME_BYTES];
    /* For a listing: the content ends with this many bytes of sorted names, each followed by a NUL.
     * They start with the page's first, and hold for as long as the folder has `revision`. */
    uint64_t names_length;
    uint32_t names_are_all;
    uint64_t length;
};

/* The content of a listing is a series of these, each followed by its name. */
struct file_entry {
    uint64_t size;
    uint32_t mode; /* 0 if it could not be looked at. */
    uint16_t name_length;
    uint16_t forced_escapes; /* For name_escape, so that the spelling is no other entry's name. */
};

#endif
