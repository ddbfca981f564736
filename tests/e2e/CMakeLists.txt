find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(filprove_pytest name)
  add_test(NAME e2e.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${ARGN})
  set_tests_properties(e2e.${name} PROPERTIES LABELS e2e TIMEOUT 900
    ENVIRONMENT FILPROVE=$<TARGET_FILE:filprove>)
endfunction()

filprove_pytest(commands --ignore-glob *_page.py)
filprove_pytest(status_page test_status_page.py test_fleet_page.py)
set_tests_properties(e2e.status_page PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED.*needs chromium")
