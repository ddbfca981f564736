find_package(tomlplusplus CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
filprove_library(daemon filprove_frontends)
target_link_libraries(filprove_daemon PRIVATE tomlplusplus::tomlplusplus TBB::tbb absl::strings
  nlohmann_json::nlohmann_json)
