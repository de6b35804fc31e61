# Regular expressions, GBNF and JSON Schema, compiled into masks of the tokens that may come next.
# It may use base/.
sheaf_layer(grammar USES base PACKAGES libpcre2-8>=10.40)
