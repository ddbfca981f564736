find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
filprove_test(telemetry filprove_telemetry SQLiteCpp nlohmann_json::nlohmann_json)

add_library(fake_nvml MODULE fake_nvml.cpp)
target_compile_options(fake_nvml PRIVATE -idirafter${NVML_INCLUDE})
add_dependencies(telemetry_test fake_nvml)
target_compile_definitions(telemetry_test PRIVATE FAKE_NVML="$<TARGET_FILE:fake_nvml>")

add_executable(fill_history fill_history.cpp)
target_include_directories(fill_history PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fill_history PRIVATE filprove_telemetry)
