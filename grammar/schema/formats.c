#include "grammar/schema/formats.h"

#include <string.h>

#include "base/memory.h"
#include "grammar/grammar.h"

/* RFC 3339, without the year 0 and leap seconds, which most date libraries reject. */
#define YEAR "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
#define MULTIPLE_OF_FOUR "(0[48]|[2468][048]|[13579][26])"
#define LEAP_YEAR "([0-9]{2}" MULTIPLE_OF_FOUR "|" MULTIPLE_OF_FOUR "00)"
#define MONTH_AND_DAY                                                                              \
    "((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define DATE "(" YEAR "-" MONTH_AND_DAY "|" LEAP_YEAR "-02-29)"
#define HOUR_AND_MINUTE "([01][0-9]|2[0-3]):[0-5][0-9]"
#define TIME HOUR_AND_MINUTE ":[0-5][0-9](\\.[0-9]{1,9})?(Z|[+-]" HOUR_AND_MINUTE ")"

#define HEX "[0-9a-fA-F]"
#define UUID_OF(version) HEX "{8}-" HEX "{4}-" version HEX "{3}-[89abAB]" HEX "{3}-" HEX "{12}"

/* What both RFC 3339 and ISO 8601 allow: whole numbers, and no unit skipped between two others. */
#define AMOUNT "[0-9]{1,6}"
#define CLOCK_SPAN                                                                                 \
    "T(" AMOUNT "H(" AMOUNT "M(" AMOUNT "S)?)?|" AMOUNT "M(" AMOUNT "S)?|" AMOUNT "S)"
#define CALENDAR_SPAN                                                                              \
    "(" AMOUNT "Y(" AMOUNT "M(" AMOUNT "D)?)?|" AMOUNT "M(" AMOUNT "D)?|" AMOUNT "D)"
#define DURATION "P(" CALENDAR_SPAN "(" CLOCK_SPAN ")?|" CLOCK_SPAN "|" AMOUNT "W)"

#define OCTET "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define GROUP HEX "{1,4}"
#define GROUPS(more) "(" GROUP "(:" GROUP "){0," #more "})?"
#define IPV6                                                                                       \
    "((" GROUP ":){7}" GROUP "|::" GROUPS(6) "|" GROUP "::" GROUPS(5) "|(" GROUP ":){2}:" GROUPS(  \
        4) "|(" GROUP                                                                              \
           ":){3}:" GROUPS(3) "|(" GROUP ":){4}:" GROUPS(2) "|(" GROUP ":){5}:" GROUPS(            \
               1) "|(" GROUP ":){6}:" GROUPS(0) "|(" GROUP ":){7}:|::ffff:" IPV4 ")"

/* A label never has dashes in both its third and fourth places, which would claim an encoding. The
 * last one starts with a letter. */
#define ALPHANUMERIC "[a-zA-Z0-9]"
#define INNER "[a-zA-Z0-9-]"
#define LONG_LABEL_MIDDLE INNER "(" ALPHANUMERIC INNER "|-" ALPHANUMERIC ")" INNER "*"
#define LABEL_REST "((" INNER "{0,2}|" LONG_LABEL_MIDDLE ")" ALPHANUMERIC ")?"
#define LABEL ALPHANUMERIC LABEL_REST
#define HOSTNAME "(" LABEL "\\.)*[a-zA-Z]" LABEL_REST
#define ATOM "[a-zA-Z0-9_%+'&=-]+"
#define EMAIL ATOM "(\\." ATOM ")*@(" LABEL "\\.)+[a-zA-Z]{2,}"

/* RFC 3986, with no user in the authority, and only hosts that could be looked up. Each state of
 * its automaton shortens what is written under a maxLength. */
#define ESCAPE "%" HEX "{2}"
#define PATH_CHARACTER "([a-zA-Z0-9._~!$&'()*+,;=:@/-]|" ESCAPE ")"
#define QUERY_AND_FRAGMENT "(\\?(" PATH_CHARACTER "|\\?)*)?(#(" PATH_CHARACTER "|\\?)*)?"
#define HOST_LABEL_REST "([_-]*" ALPHANUMERIC ")*"
#define HOST "((" ALPHANUMERIC HOST_LABEL_REST "\\.)*[a-zA-Z]" HOST_LABEL_REST "|" IPV4 ")"
#define HIGH_PORT "6([0-4][0-9]{3}|5[0-4][0-9]{2}|55[0-2][0-9]|553[0-5])"
#define PORT "(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|" HIGH_PORT "))?"
#define SEGMENT "([a-zA-Z0-9._~-]|" ESCAPE ")+"
#define LOCATION "//(" HOST PORT "(/" PATH_CHARACTER "*)?|/" PATH_CHARACTER "*)"
#define URI "[a-z][a-z0-9+.-]*:(" LOCATION "|[a-zA-Z0-9+]" PATH_CHARACTER "*)" QUERY_AND_FRAGMENT
#define URI_REFERENCE "(" URI "|/?(" SEGMENT "(/" PATH_CHARACTER "*)?)?" QUERY_AND_FRAGMENT ")"
#define TEMPLATE_PART "\\{[+#./;?&]?[a-zA-Z0-9_]+(,[a-zA-Z0-9_]+)*\\}"
#define URI_TEMPLATE "([a-zA-Z0-9._~!$&()*+,;=:@/?#-]|" ESCAPE "|" TEMPLATE_PART ")*"

#define JSON_POINTER "(/([^/~]|~[01])*)*"

/* Regular expressions that every dialect reads: no nested groups, and no counts. */
#define REGEX_ATOM "([a-zA-Z0-9 _.,:;/@=-]|\\\\[dws.]|\\[\\^?(a-z|A-Z|0-9|[_.])+\\])[*+?]?"
#define REGEX_BRANCHES "(" REGEX_ATOM ")+(\\|(" REGEX_ATOM ")+)*"
#define REGEX "\\^?(" REGEX_ATOM "|\\(" REGEX_BRANCHES "\\)[*+?]?)*\\$?"

/* A whole that is no longer than one label may be has no part that is too long. */
enum {
    LABEL_LENGTH = 63
};

static const struct schema_format formats[] = {
    {"date", "^" DATE "$", GRAMMAR_UNBOUNDED},
    {"time", "^" TIME "$", GRAMMAR_UNBOUNDED},
    {"date-time", "^" DATE "T" TIME "$", GRAMMAR_UNBOUNDED},
    {"uuid", "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", GRAMMAR_UNBOUNDED},
    {"uuid1", "^" UUID_OF("1") "$", GRAMMAR_UNBOUNDED},
    {"uuid3", "^" UUID_OF("3") "$", GRAMMAR_UNBOUNDED},
    {"uuid4", "^" UUID_OF("4") "$", GRAMMAR_UNBOUNDED},
    {"uuid5", "^" UUID_OF("5") "$", GRAMMAR_UNBOUNDED},
    {"uuid7", "^" UUID_OF("7") "$", GRAMMAR_UNBOUNDED},
    {"duration", "^" DURATION "$", GRAMMAR_UNBOUNDED},
    {"email", "^" EMAIL "$", LABEL_LENGTH},
    {"idn-email", "^" EMAIL "$", LABEL_LENGTH},
    {"hostname", "^" HOSTNAME "$", LABEL_LENGTH},
    {"idn-hostname", "^" HOSTNAME "$", LABEL_LENGTH},
    {"ipv4", "^" IPV4 "$", GRAMMAR_UNBOUNDED},
    {"ipv6", "^" IPV6 "$", GRAMMAR_UNBOUNDED},
    {"uri", "^" URI "$", GRAMMAR_UNBOUNDED},
    {"iri", "^" URI "$", GRAMMAR_UNBOUNDED},
    {"uri-reference", "^" URI_REFERENCE "$", GRAMMAR_UNBOUNDED},
    {"iri-reference", "^" URI_REFERENCE "$", GRAMMAR_UNBOUNDED},
    {"uri-template", "^" URI_TEMPLATE "$", GRAMMAR_UNBOUNDED},
    {"json-pointer", "^" JSON_POINTER "$", GRAMMAR_UNBOUNDED},
    {"relative-json-pointer",
     "^"
     "(0|[1-9][0-9]{0,5})(#|" JSON_POINTER ")"
     "$",
     GRAMMAR_UNBOUNDED},
    {"regex", "^" REGEX "$", GRAMMAR_UNBOUNDED},
};

const struct schema_format *schema_format_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

void schema_formats_offer(struct suggestion *suggestion)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        suggest_offer(suggestion, formats[i].name);
    }
}
