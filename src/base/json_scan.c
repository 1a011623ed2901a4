#include "andreas/base/json_scan.h"

#include <string.h>

#include "andreas/base/text.h"
#include "andreas/base/text_file.h"

enum {
    MAX_VALUE_BYTES = 8 << 20
};

struct json_scanner {
    const char *path;
    const struct json_scan *scan;
    struct text_file *file;
    struct buf text;
    size_t at;
    size_t line, objects;
    enum status status;
    struct error *err;
};

static void fail(struct json_scanner *scanner, size_t line, const char *cause)
{
    if (scanner->status == STATUS_OK)
        scanner->status = error_set(scanner->err, STATUS_INVALID, "%s:%zu: not valid JSON: %s",
                                    scanner->path, line, cause);
}

/* Keeps the longest value ahead, or the rest of the file. */
static void read_ahead(struct json_scanner *scanner)
{
    struct buf *text = &scanner->text;
    if (text->len - scanner->at >= MAX_VALUE_BYTES || text_file_ended(scanner->file))
        return;
    text->len -= scanner->at;
    memmove(text->data, text->data + scanner->at, text->len + 1);
    scanner->at = 0;
    while (text->len < 2 * (size_t)MAX_VALUE_BYTES && !text_file_ended(scanner->file) &&
           scanner->status == STATUS_OK)
        scanner->status = text_file_read(scanner->file, text, scanner->err);
    if (scanner->scan->progress)
        scanner->scan->progress(scanner->scan->progress_context, scanner->objects,
                                text_file_share_read(scanner->file));
}

static void skip(struct json_scanner *scanner, size_t len)
{
    for (; len; len--)
        scanner->line += scanner->text.data[scanner->at++] == '\n';
}

/* The next character that is no white space; NUL at the end, and after an error. */
static char peek(struct json_scanner *scanner)
{
    while (scanner->status == STATUS_OK) {
        read_ahead(scanner);
        size_t blank = strspn(scanner->text.data + scanner->at, " \t\r\n");
        if (!blank)
            return scanner->text.data[scanner->at];
        skip(scanner, blank);
    }
    return '\0';
}

static bool take(struct json_scanner *scanner, char mark)
{
    bool found = peek(scanner) == mark;
    skip(scanner, found);
    return found;
}

static void expect(struct json_scanner *scanner, char mark, const char *cause)
{
    if (!take(scanner, mark))
        fail(scanner, scanner->line, peek(scanner) ? cause : "the file ends too soon");
}

/* NULL after an error. */
static json_t *take_value(struct json_scanner *scanner)
{
    if (!peek(scanner)) {
        fail(scanner, scanner->line, "the file ends too soon");
        return NULL;
    }
    size_t len = scanner->text.len - scanner->at;
    json_error_t syntax;
    json_t *value = json_loadb(scanner->text.data + scanner->at, len,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &syntax);
    if (value)
        skip(scanner, (size_t)syntax.position);
    else if ((size_t)syntax.position < len)
        fail(scanner, scanner->line + (size_t)syntax.line - 1, syntax.text);
    else
        fail(scanner, scanner->line,
             text_file_ended(scanner->file) ? "the file ends too soon"
                                            : "an object is larger than the limit of 8 MiB");
    return value;
}

/* Takes the reference. */
static void deliver(struct json_scanner *scanner, json_t *object)
{
    if (scanner->status == STATUS_OK && json_is_object(object)) {
        if (scanner->scan->each(scanner->scan->context, object, scanner->err) != STATUS_OK)
            scanner->status =
                error_wrap(scanner->err, STATUS_INVALID, "%s:%zu", scanner->path, scanner->line);
        scanner->objects++;
    }
    json_decref(object);
}

/* After the opening bracket. */
static void scan_array(struct json_scanner *scanner)
{
    if (take(scanner, ']'))
        return;
    do
        deliver(scanner, take_value(scanner));
    while (take(scanner, ','));
    expect(scanner, ']', "',' or ']' expected");
}

/* After the opening brace. */
static void scan_object(struct json_scanner *scanner)
{
    json_t *object = json_object();
    bool is_list = false;
    for (bool more = peek(scanner) == '"'; more; more = take(scanner, ',')) {
        json_t *key = take_value(scanner);
        expect(scanner, ':', "':' expected");
        if (text_equal(json_string_value(key), "items") && take(scanner, '[')) {
            is_list = true;
            scan_array(scanner);
        } else {
            json_object_set_new(object, json_string_value(key), take_value(scanner));
        }
        json_decref(key);
    }
    expect(scanner, '}', "',' or '}' expected");
    if (is_list)
        json_decref(object);
    else
        deliver(scanner, object);
}

enum status json_scan(const char *path, const struct json_scan *scan, struct error *err)
{
    struct json_scanner scanner = {.path = path, .scan = scan, .line = 1, .err = err};
    if (text_file_open(path, &scanner.file, err) != STATUS_OK)
        return STATUS_INVALID;
    buf_text(&scanner.text, "");
    while (peek(&scanner))
        if (take(&scanner, '['))
            scan_array(&scanner);
        else if (take(&scanner, '{'))
            scan_object(&scanner);
        else
            fail(&scanner, scanner.line, "'{' expected; kubectl needs -o json");
    buf_clear(&scanner.text);
    text_file_close(scanner.file);
    return scanner.status;
}
