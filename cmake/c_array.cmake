# For scripts that write C: adds a text to the file OUTPUT, as an array that ends with a NUL.
function(append_array name text)
  string(HEX "${text}" digits)
  string(REPEAT "." 32 line)
  string(REGEX REPLACE "(${line})" "\\1\n" digits "${digits}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${digits}")
  file(APPEND "${OUTPUT}" "\nconst unsigned char ${name}[] = {\n${bytes}0};\n")
endfunction()
