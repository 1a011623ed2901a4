#include "support/check.h"

void check_near(double actual, double expected, double tolerance, const char *file, int line)
{
    if (actual == expected || fabs(actual - expected) <= tolerance)
        return;
    print_error("%.12g is not within %g of %.12g\n", actual, tolerance, expected);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

void check_ok(enum status status, const struct error *err, const char *file, int line)
{
    if (status == STATUS_OK)
        return;
    print_error("status %d: %s\n", status, err->text);
    _fail(file, line);
}
