filprove_test(groth16 filprove_cpu)
