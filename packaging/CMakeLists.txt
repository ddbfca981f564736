# `cmake --install` gives a folder that can be moved: the program finds its libraries beside it.

if(NOT TARGET filprove)
  return()
endif()

set_target_properties(filprove PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib/filprove" INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS filprove RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
install(CODE "if(POLICY CMP0207)\n cmake_policy(SET CMP0207 NEW)\n endif()")
# Everything but glibc.
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/filprove
  PRE_EXCLUDE_REGEXES "^/" "^ld-linux" "^lib(anl|c|m|dl|rt|pthread|resolv|util)\\.so")
# conda-forge's SQLiteCpp names SQLite by its whole path in the toolchain.
find_package(SQLite3 REQUIRED)
find_program(PATCHELF patchelf REQUIRED)
install(CODE "execute_process(COMMAND ${PATCHELF} --replace-needed ${SQLite3_LIBRARY} libsqlite3.so.0
  \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/filprove/libSQLiteCpp.so.0 COMMAND_ERROR_IS_FATAL ANY)")

file(GLOB examples ${PROJECT_SOURCE_DIR}/packaging/*.toml ${PROJECT_SOURCE_DIR}/packaging/*.json)
install(FILES filprove.service filprove.socket tmpfiles.conf alerts.yml haproxy.cfg ${examples} DESTINATION share/filprove)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME filprove)
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md ../SECURITY.md ../LICENSE-MIT ../LICENSE-APACHE DESTINATION share/doc/filprove)
install(DIRECTORY ../docs DESTINATION share/doc/filprove)
