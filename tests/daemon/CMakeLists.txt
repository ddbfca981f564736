find_package(nlohmann_json CONFIG REQUIRED)
find_program(OPENSSL_PROGRAM openssl REQUIRED)
filprove_test(daemon filprove_daemon filprove_proto TBB::tbb nlohmann_json::nlohmann_json)
target_compile_definitions(daemon_test PRIVATE OPENSSL_PROGRAM="${OPENSSL_PROGRAM}")
