# How the next token is chosen: settings, sources, rules, searches and drafters. It calls no model.
# It may use grammar/ and base/.
sheaf_layer(decoding USES grammar)
