filprove_test(filecoin filprove_filecoin)

# For the tests in interop/.
foreach(tool prove_fixed witness_dump)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE filprove_frontends)
endforeach()
