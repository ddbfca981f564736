find_package(nlohmann_json CONFIG REQUIRED)
filprove_test(engine filprove_engine TBB::tbb nlohmann_json::nlohmann_json)
target_sources(engine_test PRIVATE suppressions.cpp)
target_link_options(engine_test PRIVATE -Wl,--wrap=pread)  # for key_folder_test.cpp
