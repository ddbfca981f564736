filprove_library(engine filprove_telemetry filprove_keys filprove_cpu filprove_cuda)
target_link_libraries(filprove_engine PRIVATE TBB::tbb absl::cleanup absl::str_format absl::strings)
