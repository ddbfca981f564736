filprove_test(math filprove_math)
