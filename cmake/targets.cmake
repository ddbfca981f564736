# Compiler flags, and the functions with which each folder declares its library or tests.

add_library(filprove_flags INTERFACE)
target_include_directories(filprove_flags INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(filprove_flags INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror>)

if(FILPROVE_SANITIZE)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1> $<$<COMPILE_LANGUAGE:CXX>:-g1>
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${FILPROVE_SANITIZE}>
    $<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize-recover=all>)
  add_link_options(-fsanitize=${FILPROVE_SANITIZE})
  # This check opens a pipe, and reports a false error in the tests that leave it no descriptor.
  if(FILPROVE_SANITIZE MATCHES undefined)
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=vptr>)
  endif()
  # Under AddressSanitizer, GCC gives this warning for the standard library's own <regex>.
  if(FILPROVE_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-maybe-uninitialized>)
  endif()
else()
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O2>)
endif()
# Ranks in bitmaps are on the hot path; every x86-64 processor since 2008 has the instruction.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-mpopcnt>)

function(filprove_folder folder)
  file(GLOB list_file CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  if(list_file)
    add_subdirectory(${folder})
    if(FILPROVE_QUICK AND folder MATCHES "(^|/)(proto|keys|telemetry|engine|frontends|daemon|cli|fuzz)$")
      get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
      set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS -O0)
    endif()
  endif()
endfunction()

# filprove_library(NAME LIBRARY...): filprove_NAME, from every .cpp under this folder but main.cpp.
function(filprove_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(filprove_${name} STATIC ${sources})
  target_link_libraries(filprove_${name} PUBLIC filprove_flags ${ARGN})
endfunction()

function(filprove_sanitizable test)
  if(FILPROVE_SANITIZE STREQUAL thread)
    target_sources(${test} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/thread_sanitizer.cpp)
    target_link_libraries(${test} PRIVATE TBB::tbb)
  endif()
endfunction()

# filprove_test(NAME LIBRARY...): NAME_test, from every *_test.cpp in this folder.
function(filprove_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE filprove_flags GTest::gmock GTest::gtest_main ${ARGN})
  filprove_sanitizable(${name}_test)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()
