/* The text of each .html and .css file of this folder. The Makefile defines these. */
#pragma once

extern const char ui_chart_html[];
extern const char ui_report_css[];
extern const char ui_report_html[];
