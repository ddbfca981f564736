# Libraries that several folders use. A folder finds the ones that only it needs.

# Later packages ask for this, which would change every compile command at the second configure.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

function(filprove_import name header)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE ${header} PATH_SUFFIXES ${name} REQUIRED)
  add_library(${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE})
endfunction()
filprove_import(blst blst.h)
filprove_import(sodium sodium.h)

if(FILPROVE_TESTS)
  find_package(GTest CONFIG REQUIRED)
  include(GoogleTest)
endif()
