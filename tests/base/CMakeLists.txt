filprove_test(base filprove_base util)
