filprove_test(filecoin filprove_filecoin)

if(TARGET filprove_server)
  add_executable(witness_dump witness_dump.cpp)
  target_link_libraries(witness_dump PRIVATE filprove_server)
endif()
