find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
filprove_library(cli filprove_server nlohmann_json::nlohmann_json)
target_link_libraries(filprove_cli PRIVATE CLI11::CLI11)
target_compile_definitions(filprove_cli PRIVATE FILPROVE_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and optimising the templates of CLI11 and JSON takes longer than all else.
target_compile_options(filprove_cli PRIVATE -Og)

add_executable(filprove main.cpp)
target_link_libraries(filprove PRIVATE filprove_cli)
