# cmake -DSOURCE=. -DVERSION=1.2.3 -DOUTPUT=build_info.inc -P build_info.cmake
# Writes the version and the commit. The file is left alone if they have not changed.

execute_process(COMMAND git --git-dir=.git describe --always --dirty --abbrev=12 --exclude=*
  WORKING_DIRECTORY ${SOURCE} OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(commit STREQUAL "")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#define FILPROVE_VERSION "@VERSION@"
#define FILPROVE_COMMIT "@commit@"
]])
