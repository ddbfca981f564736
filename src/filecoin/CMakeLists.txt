find_package(simdjson CONFIG REQUIRED)
filprove_library(filecoin filprove_r1cs)
target_link_libraries(filprove_filecoin PRIVATE simdjson::simdjson)
