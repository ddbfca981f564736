# fuzz/run.sh sets FILPROVE_FUZZ. Other builds only compile the targets, so that they cannot rot.

add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PUBLIC filprove_filecoin filprove_cpu)
target_include_directories(fuzz_entry PUBLIC ${PROJECT_SOURCE_DIR}/tests)

foreach(name bincode c1 damocles keys lotus sizes)
  if(FILPROVE_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry)
endforeach()
target_link_libraries(fuzz_damocles PRIVATE filprove_frontends)
target_link_libraries(fuzz_lotus PRIVATE filprove_frontends)
