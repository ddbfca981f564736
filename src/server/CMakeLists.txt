find_package(gRPC CONFIG REQUIRED)
find_package(httplib CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/status_page.html)
set(page_bytes ${CMAKE_CURRENT_BINARY_DIR}/status_page.inc)
add_custom_command(OUTPUT ${page_bytes} DEPENDS ${page} embed.cmake
  DEPENDS_EXPLICIT_ONLY VERBATIM
  COMMAND ${CMAKE_COMMAND} -DINPUT=${page} -DOUTPUT=${page_bytes}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

filprove_library(server filprove_engine)
target_sources(filprove_server PRIVATE ${page_bytes})
target_include_directories(filprove_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(filprove_server PRIVATE FILPROVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(filprove_server PRIVATE filprove_proto gRPC::grpc++_reflection
  absl::log_initialize httplib::httplib nlohmann_json::nlohmann_json prometheus-cpp::core
  tomlplusplus::tomlplusplus TBB::tbb)
# cpp-httplib calls getaddrinfo_a, which is in libanl before glibc 2.34.
target_link_libraries(filprove_server PRIVATE anl)
# With AddressSanitizer, GCC warns falsely about <regex>, which cpp-httplib uses.
if(FILPROVE_SANITIZE)
  set_source_files_properties(status_server.cpp PROPERTIES COMPILE_OPTIONS -Wno-maybe-uninitialized)
endif()
