# Text into tokens and back: tokenizers, chat templates and Jinja.
# It may use model/, for a model's files, grammar/, for the formats of calls to tools, and base/.
sheaf_layer(text USES model grammar PACKAGES libpcre2-8)
