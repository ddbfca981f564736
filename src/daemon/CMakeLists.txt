find_package(tomlplusplus CONFIG REQUIRED)
filprove_library(daemon filprove_frontends)
target_link_libraries(filprove_daemon PRIVATE tomlplusplus::tomlplusplus TBB::tbb)
