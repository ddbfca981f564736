find_package(CURL REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
filprove_library(keys filprove_filecoin filprove_groth16)
target_link_libraries(filprove_keys PRIVATE absl::cleanup absl::strings CURL::libcurl
  nlohmann_json::nlohmann_json)
