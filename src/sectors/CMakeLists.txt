filprove_library(sectors filprove_filecoin)
target_link_libraries(filprove_sectors PRIVATE absl::cleanup)
