add_test(NAME packaging.alerts WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND sh -c "command -v promtool >/dev/null || exit 77\npromtool test rules alerts_test.yml")
set_tests_properties(packaging.alerts PROPERTIES LABELS packaging SKIP_RETURN_CODE 77)
