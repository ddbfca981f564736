filprove_test(cli filprove_cli)
