find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

set(stem ${CMAKE_CURRENT_BINARY_DIR}/cuzk/v1/proving)
add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
    --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> cuzk/v1/proving.proto
  DEPENDS cuzk/v1/proving.proto VERBATIM)

add_library(filprove_proto STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
target_include_directories(filprove_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(filprove_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)
# gRPC and Abseil are release builds, and lack symbols that their headers use without NDEBUG.
target_compile_definitions(filprove_proto PUBLIC NDEBUG)

# Nothing calls this code: linking it in is what lets reflection describe the health service.
set(health ${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.pb.cc)
add_custom_command(OUTPUT ${health}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. grpc/health/v1/health.proto
  DEPENDS grpc/health/v1/health.proto VERBATIM)
add_library(filprove_health_description OBJECT ${health})
target_link_libraries(filprove_health_description PUBLIC filprove_proto)
