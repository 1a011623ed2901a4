#include <unistd.h>

#include "andreas/base/csv.h"
#include "andreas/base/mem.h"
#include "support/check.h"

static const char *const columns[] = {"gpu|type", "step_seconds", NULL};
static const struct table_header header = {.columns = columns};

/* The step_seconds of the first row. */
static enum status first_value(const char *bytes, size_t len, double *value, struct error *err)
{
    struct table table;
    enum status st = table_parse("f.csv", bytes, len, &header, &table, err);
    if (st != STATUS_OK)
        return st;
    int column = table_column(&table.header, "step_seconds");
    for (size_t i = table.row_count; st == STATUS_OK && i-- > 0;)
        st = table_number(&table, &table.rows[i], column, -1e7, 1e7, value, err);
    table_clear(&table);
    return st;
}

static void reads_files_as_people_save_them(void **state)
{
    (void)state;
    static const struct {
        const char *name, *text;
        double expect;
    } cases[] = {
        {"clean", "gpu,step_seconds\nT4,1.5\n", 1.5},
        {"BOM and CRLF", "\ufeffgpu,step_seconds\r\nT4,1.5\r\n", 1.5},
        {"CR, no last line end", "gpu,step_seconds\rT4,1.5", 1.5},
        {"words, unit and alias", " Step Seconds (s) ,TYPE\n1.5,T4\n", 1.5},
        {"title and empty rows", "Times, May\n\n,\ngpu,step_seconds\n \nT4,1.5\n,\n", 1.5},
        {"sep line, decimal comma", "sep=;\ngpu;step_seconds;\nT4;1,5;\n", 1.5},
        {"tabs and an empty cell", "gpu\tx\tstep_seconds\nT4\t\t1.5\n", 1.5},
        {"code fence", "```csv\ngpu,step_seconds\nT4,1.5\n```\n", 1.5},
        {"totals row", "gpu,step_seconds\nT4,1.5\nTotal,n/a\n", 1.5},
        {"three decimals", "gpu;step_seconds\nT4;1.234\n", 1.234},
        {"thousands point", "gpu;step_seconds\nT4;1.234\nT4;0,5\n", 1234},
        {"thousands comma", "gpu,step_seconds\nT4,\"1,234\"\nT4,0.5\n", 1234},
        {"no-break space and minus sign", "gpu;step_seconds\nT4;\u22121\u00a0234,5\n", -1234.5},
        {"exponent", "gpu;step_seconds\nT4;1,5E+02\n", 150},
        {"exponent after three decimals", "gpu;step_seconds\nT4;1.234E+03\nT4;0,5\n", 1234},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {""};
        double value = 0;
        first_value(cases[i].text, strlen(cases[i].text), &value, &err);
        if (value != cases[i].expect)
            fail_msg("%s: got %g; %s", cases[i].name, value, err.text);
    }
}

static void reads_utf16_only_with_a_bom(void **state)
{
    (void)state;
    static const uint16_t text[] = u"\ufeffgpu\tstep_seconds\r\nT4 \U0001f680\t\u22122\r\n";
    char swapped[sizeof text];
    swab(text, swapped, sizeof text);
    const char *const orders[] = {(const char *)text, swapped};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct error err;
        struct table table;
        double value = 0;
        assert_ok(first_value(orders[i], sizeof text - 2, &value, &err), &err);
        assert_near(value, -2, 0);
        assert_ok(table_parse("f.csv", orders[i], sizeof text - 2, &header, &table, &err), &err);
        assert_string_equal(table_cell(&table.rows[0], 0), "T4 \U0001f680");
        table_clear(&table);

        static const struct {
            const char *name;
            size_t from, to;
        } broken[] = {{"no mark", 2, sizeof text - 2},
                      {"half a unit", 0, sizeof text - 3},
                      {"half a pair", 0, sizeof text - 14},
                      {"a NUL", 0, sizeof text}};
        for (size_t j = 0; j < COUNT_OF(broken); j++)
            if (first_value(orders[i] + broken[j].from, broken[j].to - broken[j].from, &value,
                            &err) != STATUS_INVALID ||
                !strstr(err.text, "save it as CSV in UTF-8"))
                fail_msg("%s is taken for text", broken[j].name);
    }
}

static void names_the_cause(void **state)
{
    (void)state;
    static const struct {
        const char *text, *expect;
    } cases[] = {
        {"\n", "f.csv: the file is empty"},
        {"a,b\n1,2\n", "no header row with the columns gpu, step_seconds"},
        {"title\ngpu;seconds\nT4;1\n", "f.csv:2: no column \"step_seconds\""},
        {"gpu,step_seconds\n", "no rows below the header"},
        {"gpu,GPU,step_seconds\na,b,1\n", "column \"GPU\": appears twice"},
        {"gpu,step_seconds\r\n\r\n\"a\r\nb\",1\r\nT4,NaN",
         "f.csv:5: column \"step_seconds\": \"NaN"},
        {"gpu,step_seconds\nT4\n", "is empty"},
        {"gpu,step_seconds\nT4,1,5\n", "f.csv:2: 3 values under 2 column names"},
        {"gpu;step_seconds\nT4;1,234\n", "could mean 1234 or 1.234"},
        {"gpu,step_seconds\nT4,1\n\"T4,2\nT4,3\n", "f.csv:3: a quote is never closed"},
        {"gpu,step_seconds\nT4,1e9\n", "is not between"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        double value;
        assert_int_equal(first_value(cases[i].text, strlen(cases[i].text), &value, &err),
                         STATUS_INVALID);
        assert_contains(err.text, cases[i].expect);
    }
}

static bool has_price(const struct table_row *row)
{
    return row->count >= 2 && strstr(row->cells[1], "Price");
}

static void finds_a_header_by_predicate(void **state)
{
    (void)state;
    static const char text[] = "Prices\nFrom;Price, EUR;Zone\n00:00;7;DE\n";
    struct table table;
    struct error err;
    int price = 0;
    assert_ok(table_parse("f", text, strlen(text), &(struct table_header){.matches = has_price},
                          &table, &err),
              &err);
    assert_ok(table_int(&table, table.rows, 1, 0, 9, &price, &err), &err);
    assert_int_equal(price, 7);
    table_clear(&table);
}

static void writes_text_that_stays_text(void **state)
{
    (void)state;
    struct buf out = {0};
    struct table_writer writer = {.out = &out};
    table_write_text(&writer, "=1+1");
    table_write_text(&writer, "a,\"b\"");
    table_write_number(&writer, -1.2345, 3);
    table_write_number(&writer, NAN, 3);
    table_end_row(&writer);
    table_write_text(&writer, " @x");
    table_end_row(&writer);
    assert_string_equal(out.data, "'=1+1,\"a,\"\"b\"\"\",-1.23,\n' @x\n");
    buf_clear(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(reads_utf16_only_with_a_bom),
        cmocka_unit_test(names_the_cause),
        cmocka_unit_test(finds_a_header_by_predicate),
        cmocka_unit_test(writes_text_that_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
