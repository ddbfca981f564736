find_package(nlohmann_json CONFIG REQUIRED)
filprove_library(engine filprove_filecoin filprove_cpu filprove_cuda filprove_groth16)
target_link_libraries(filprove_engine PRIVATE TBB::tbb nlohmann_json::nlohmann_json)
