filprove_test(filecoin filprove_filecoin filprove_groth16)

# For the tests in interop/.
foreach(tool prove_fixed witness_dump)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE filprove_frontends)
endforeach()
