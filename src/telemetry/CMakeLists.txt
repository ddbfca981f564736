find_package(nlohmann_json CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)
# Only the header: the library is loaded at run time, if the driver has brought it.
find_path(NVML_INCLUDE nvml.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
set_source_files_properties(nvml.cpp PROPERTIES COMPILE_OPTIONS -idirafter${NVML_INCLUDE})

filprove_library(telemetry filprove_filecoin)
target_link_libraries(filprove_telemetry PRIVATE absl::strings absl::time nlohmann_json::nlohmann_json
  SQLiteCpp ${CMAKE_DL_LIBS})

set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.inc)
add_custom_target(build_info BYPRODUCTS ${build_info} VERBATIM COMMENT "Noting the commit"
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
    -DOUTPUT=${build_info} -P ${PROJECT_SOURCE_DIR}/cmake/build_info.cmake)
add_dependencies(filprove_telemetry build_info)
set_source_files_properties(build_info.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
