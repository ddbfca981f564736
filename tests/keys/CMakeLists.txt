filprove_test(keys filprove_keys filprove_cpu)
