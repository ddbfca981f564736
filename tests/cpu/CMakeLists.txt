filprove_test(cpu filprove_cpu)
