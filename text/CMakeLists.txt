# Text into tokens and back: tokenizers, chat templates and Jinja.
# It may use model/, for a model's files, and base/.
sheaf_layer(text USES model PACKAGES libpcre2-8)
