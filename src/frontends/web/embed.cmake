# Joins the files of the folder PAGE into one page, and writes its bytes to OUTPUT as the elements
# of a C array. The scripts become one module, so their top-level names must differ.

set(scripts "")
foreach(name dom format address widgets api spans timeline health now jobs job trend fleet main)
  file(READ ${PAGE}/${name}.js script)
  string(REGEX REPLACE "\nimport [^\n]*" "" script "${script}")
  string(REPLACE "\nexport " "\n" script "${script}")
  string(APPEND scripts "\n${script}")
endforeach()
file(READ ${PAGE}/style.css style)
file(READ ${PAGE}/index.html page)
string(REPLACE "/* The build puts style.css here. */" "\n${style}" page "${page}")
string(REPLACE "/* The build puts the scripts here. */" "${scripts}" page "${page}")

string(HEX "${page}" digits)
string(REGEX REPLACE "(..)" "0x\\1," elements "${digits}")
file(WRITE ${OUTPUT} "${elements}\n")
