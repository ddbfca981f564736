filprove_test(sectors filprove_sectors filprove_cpu)

# For the tests in interop/.
add_executable(vanilla_dump vanilla_dump.cpp)
target_link_libraries(vanilla_dump PRIVATE filprove_frontends)
