/* Waits for a URL to answer 200. `helm test` runs it, since the image has no shell or curl. */
#include <getopt.h>
#include <stdio.h>

#include <curl/curl.h>

#include "andreas/base/buf.h"
#include "andreas/base/clock.h"
#include "andreas/base/error.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/cli/commands.h"

enum {
    KEPT_REPLY_BYTES = 200,
    ATTEMPT_TIMEOUT_MS = 5000,
};

#define RETRY_S 0.5

static const char usage[] =
    "Usage: andreas check --url URL [--timeout DURATION]\n"
    "\n"
    "Waits until URL, such as http://andreas.andreas.svc:9090/readyz, answers 200. Fails with\n"
    "the last answer after the time-out (default 1m).\n";

static size_t keep_start(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *reply = context;
    size_t len = size * count, room = KEPT_REPLY_BYTES - reply->len;
    buf_add(reply, bytes, len < room ? len : room);
    return len;
}

static enum status ask(CURL *curl, struct error *err)
{
    struct buf reply = {0};
    buf_text(&reply, "");
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    CURLcode result = curl_easy_perform(curl);
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    enum status status = STATUS_OK;
    if (result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL)
        status = error_set(err, STATUS_INVALID, "not an http or https URL");
    else if (result != CURLE_OK)
        status = error_set(err, STATUS_UNAVAILABLE, "%s", curl_easy_strerror(result));
    else if (code != 200)
        status = error_set(err, STATUS_UNAVAILABLE, "%ld %s", code, text_trim(reply.data));
    buf_clear(&reply);
    return status;
}

static enum status wait_for(const char *url, double timeout_s, struct error *err)
{
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ATTEMPT_TIMEOUT_MS);
    /* A new connection may reach another replica. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_start);
    double deadline_s = clock_steady_s() + timeout_s;
    enum status status;
    while ((status = ask(curl, err)) == STATUS_UNAVAILABLE && clock_steady_s() < deadline_s)
        clock_sleep(RETRY_S);
    curl_easy_cleanup(curl);
    return status;
}

int command_check(int argc, char **argv)
{
    static const struct option flags[] = {{"url", required_argument, NULL, 'u'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    const char *url = NULL, *timeout = "1m";
    int flag;
    while ((flag = getopt_long(argc, argv, "h", flags, NULL)) == 'u' || flag == 't')
        *(flag == 'u' ? &url : &timeout) = optarg;
    if (flag != -1 || !url || optind < argc) {
        fputs(usage, flag == 'h' ? stdout : stderr);
        return flag == 'h' ? 0 : EXIT_USAGE;
    }
    double timeout_s;
    if (!timefmt_parse_duration(timeout, &timeout_s)) {
        fprintf(stderr, "andreas check: --timeout: \"%s\" is not a duration like 30s\n", timeout);
        return EXIT_USAGE;
    }
    struct error err;
    if (wait_for(url, timeout_s, &err) != STATUS_OK) {
        fprintf(stderr, "andreas check: %s: %s\n", url, err.text);
        return 1;
    }
    printf("%s is ready\n", url);
    return 0;
}
