/* page.html with its style and scripts in place, cut where the data goes. The build makes these
 * strings with cmake/page.cmake. */
#pragma once

extern const unsigned char page_before_data[];
extern const unsigned char page_after_data[];
