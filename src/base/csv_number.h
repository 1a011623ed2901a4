/* The numbers in a table's cells. */
#pragma once

/* The mark that the text shows beyond doubt, as a bit of a table's decimal_marks; else 0. */
unsigned table_decimal_mark(const char *text);
