find_path(BOOST_INCLUDE boost/beast.hpp REQUIRED)
find_package(CURL REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/web/page)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*)
set(page_bytes ${CMAKE_CURRENT_BINARY_DIR}/status_page.inc)
add_custom_command(OUTPUT ${page_bytes} DEPENDS ${page_files} web/embed.cmake
  DEPENDS_EXPLICIT_ONLY VERBATIM
  COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=${page_bytes}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake)

filprove_library(frontends filprove_engine filprove_sectors)
target_sources(filprove_frontends PRIVATE ${page_bytes})
target_include_directories(filprove_frontends PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(http_server.cpp lotus/strand.cpp
  PROPERTIES COMPILE_OPTIONS -isystem${BOOST_INCLUDE})
if(FILPROVE_SANITIZE STREQUAL thread)
  # Asio has fences, which ThreadSanitizer ignores, beside the locks that it does see.
  set_property(SOURCE http_server.cpp lotus/strand.cpp APPEND PROPERTY COMPILE_OPTIONS -Wno-tsan)
endif()
target_link_libraries(filprove_frontends PRIVATE filprove_proto gRPC::grpc++_reflection
  absl::log_initialize absl::strings nlohmann_json::nlohmann_json
  prometheus-cpp::core OpenSSL::SSL)
target_link_libraries(filprove_frontends PRIVATE CURL::libcurl $<LINK_ONLY:simdjson::simdjson>)
