find_package(nlohmann_json CONFIG REQUIRED)
filprove_test(engine filprove_engine TBB::tbb nlohmann_json::nlohmann_json)
target_link_options(engine_test PRIVATE -Wl,--wrap=pread)  # for key_folder_test.cpp

file(GLOB simulation CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(simulation_test ${simulation})
target_include_directories(simulation_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulation_test PRIVATE filprove_engine GTest::gtest_main)
gtest_discover_tests(simulation_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS engine)
