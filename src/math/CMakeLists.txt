filprove_library(math filprove_base blst sodium OpenSSL::Crypto TBB::tbb)
