/* The page's files as strings. The build makes them from those beside this one. */
#pragma once

extern const unsigned char status_page_html[];
extern const unsigned char status_page_css[];
extern const unsigned char status_page_js[];
