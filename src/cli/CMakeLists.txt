find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
filprove_library(cli filprove_daemon nlohmann_json::nlohmann_json)
target_link_libraries(filprove_cli PRIVATE absl::strings CLI11::CLI11)
# Nothing here is hot, and optimising the templates of CLI11 and JSON takes longer than all else.
target_compile_options(filprove_cli PRIVATE -Og)

# `config` takes the defaults from the example file.
set(example ${PROJECT_SOURCE_DIR}/packaging/filprove.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${example})
file(READ ${example} example_config)
configure_file(default_config.h.in default_config.h @ONLY)
set_source_files_properties(config.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_executable(filprove main.cpp)
target_link_libraries(filprove PRIVATE filprove_cli filprove_health_description)
