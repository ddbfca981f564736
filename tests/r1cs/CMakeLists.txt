filprove_test(r1cs filprove_r1cs)
