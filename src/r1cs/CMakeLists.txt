filprove_library(r1cs filprove_math)
