# CPack's settings for the .deb. scripts/package.sh adds the version and the folder to pack.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME filprove)
set(CPACK_PACKAGE_FILE_NAME filprove)
set(CPACK_PACKAGE_CONTACT "The filprove project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Groth16 proving daemon for Filecoin storage providers")
set(CPACK_PACKAGE_DESCRIPTION
  "Proves PoRep, SnapDeals, WindowPoSt and WinningPoSt on NVIDIA GPUs or the CPU.
A GPU needs NVIDIA driver 525 or later, and no CUDA toolkit.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
# procps has the kill that reloads the service.
# The driver is no dependency: hosts get it in too many ways, and containers from their host.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28), ca-certificates, passwd, procps")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/${file})
endforeach()
