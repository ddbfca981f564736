find_path(NVTX_INCLUDE nvtx3/nvToolsExt.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
filprove_library(base Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(filprove_base SYSTEM PRIVATE ${NVTX_INCLUDE})
