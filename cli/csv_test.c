#include "cli/csv.h"
#include "lib/base/testing.h"

static const struct csv_column columns[] = {{"cpu_milli", false}, {"model", false}, {"note", true}};

/* The rows as "LINE:CELL/CELL/CELL ...", or the error. */
static char *parse(const char *text, size_t length)
{
    auto_cleanup(csv_rows_done) struct csv_rows rows = {0};
    struct buffer result = {0};
    struct error err;

    if (csv_parse(text, length, columns, ARRAY_SIZE(columns), &rows, &err) < 0)
        return xstrdup(err.message);
    vec_foreach(row, &rows)
        buffer_printf(&result, "%s%zu:%s/%s/%s", result.length ? " " : "", row->line,
                      row->cells.items[0], row->cells.items[1], row->cells.items[2]);
    return buffer_take(&result);
}

TEST(tables_are_read_as_people_save_them)
{
    static const char *const cases[][2] = {
        {"cpu_milli,model\n1,A\n2,B", "2:1/A/ 3:2/B/"},
        {"other,note,model,cpu_milli\nx,n,A,1\n", "2:1/A/n"},
        {"cpu_milli;model\n1,0;A\n", "2:1,0/A/"},
        {"cpu_milli\tmodel\tnote\n1\t\tn\n", "2:1//n"},
        {"cpu_milli|model\n1|\"A|B\"\n", "2:1/A|B/"},
        {"cpu_milli,model\n1,A|B\n", "2:1/A|B/"},
        {"CPU Milli , MODEL\n 1 , \"A\" \n", "2:1/A/"},
        {"\xef\xbb\xbf\"cpu_milli\",model\r\n1,A\r\n", "2:1/A/"},
        {"cpu_milli,model\r1,A\r2,B\r", "2:1/A/ 3:2/B/"},
        {"\ncpu_milli,model,,\n\n,,,\n  \n1,A,,\n\n", "6:1/A/"},
        {"Our nodes; by model, \"May\"\nsep=;\n\ncpu_milli;model\n1;A\n", "5:1/A/"},
        {"cpu_milli,model\n1,\"two\nlines, \"\"quoted\"\"\"\n2\n",
         "2:1/two\nlines, \"quoted\"/ 4:2//"},

        {"", "found no header with the columns cpu_milli, model"},
        {"1,A\n", "found no header with the columns cpu_milli, model"},
        {"Title\ncpu;model\n1;A\n", "line 2: the header has no column cpu_milli"},
        {"cpu_milli,model,Model\n", "line 1: the header has the column model twice"},
        {"cpu_milli,model\n1,A\n2,\"B\n3,C\n", "line 3: a quote is never closed"},
        {"cpu_milli,model\n1,000,A\n", "line 2: it has 3 cells, and the header only 2; put a cell "
                                       "that holds the separator in quotes"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_free char *result = parse(cases[i][0], strlen(cases[i][0]));
        assert_string_equal(result, cases[i][1]);
    }
}

TEST(utf16_is_refused_with_the_remedy)
{
    auto_free char *result = parse("\xff\xfem\0o\0", 6);

    assert_contains(result, "save it as CSV in UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_are_read_as_people_save_them),
        cmocka_unit_test(utf16_is_refused_with_the_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
