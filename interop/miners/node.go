package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/big"
	"github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/api/v2api"
	"github.com/filecoin-project/lotus/build/buildconstants"
	"github.com/filecoin-project/lotus/chain/gen"
	genesischain "github.com/filecoin-project/lotus/chain/gen/genesis"
	"github.com/filecoin-project/lotus/chain/stmgr"
	"github.com/filecoin-project/lotus/chain/types"
	"github.com/filecoin-project/lotus/chain/wallet/key"
	"github.com/filecoin-project/lotus/cmd/lotus-seed/seed"
	"github.com/filecoin-project/lotus/genesis"
	"github.com/filecoin-project/lotus/node"
	"github.com/filecoin-project/lotus/node/modules"
	"github.com/filecoin-project/lotus/node/modules/dtypes"
	testmodules "github.com/filecoin-project/lotus/node/modules/testing"
	"github.com/filecoin-project/lotus/node/repo"
	pipeline "github.com/filecoin-project/lotus/storage/pipeline"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/ipfs/go-datastore"
	"github.com/libp2p/go-libp2p/core/test"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
)

// One upgrade, before the first block, to the newest network version.
var upgrades = stmgr.UpgradeSchedule{{Height: -1, Network: buildconstants.TestNetworkVersion}}

// The file whose appearance says that the node is up. It holds the node's address.
func nodeFile(folder string) string { return filepath.Join(folder, "node-address") }

func runNode(folder string, sectors int) {
	ctx := context.Background()
	actor := must(address.NewIDAddress(genesischain.MinerStart))
	storage := filepath.Join(folder, "genesis-sectors")
	miner, owner, err := seed.PreSeal(actor, sealProof, 0, sectors, storage, []byte("ticket"), nil, false)
	check(err)
	miner.PeerId = must(test.RandPeerID())
	makeMinerRepo(ctx, folder, actor, storage, sectors)

	var full api.FullNode
	var v2 v2api.FullNode
	must(node.New(ctx,
		node.FullAPI(&full),
		node.FullAPIv2(&v2),
		node.Base(),
		node.Repo(repo.NewMemory(nil)),
		node.MockHost(mocknet.New()),
		node.Test(),
		node.Override(new(dtypes.DrandBootstrap), dtypes.DrandBootstrap{}),
		node.Override(new(dtypes.Bootstrapper), dtypes.Bootstrapper(true)),
		node.Override(new(stmgr.UpgradeSchedule), upgrades),
		node.Override(new(modules.Genesis), testmodules.MakeGenesisMem(io.Discard, genesisOf(miner, owner))),
	))
	must(full.WalletImport(ctx, owner))

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	handler := must(node.FullNodeHandler(full, v2, false))
	check(os.WriteFile(nodeFile(folder), []byte(listener.Addr().String()), 0o600))
	check(http.Serve(listener, handler))
}

// The chain began long ago, so that no block has to wait for its time.
func genesisOf(miner *genesis.Miner, owner *types.KeyInfo) genesis.Template {
	account := genesis.AccountMeta{Owner: must(key.NewKey(*owner)).Address}
	return genesis.Template{
		NetworkVersion: buildconstants.TestNetworkVersion,
		NetworkName:    networkName,
		Timestamp:      uint64(time.Now().AddDate(0, -3, 0).Unix()),
		Miners:         []genesis.Miner{*miner},
		Accounts: []genesis.Actor{{
			Type:    genesis.TAccount,
			Balance: big.Int(types.MustParseFIL("400000000 FIL")),
			Meta:    account.ActorMeta(),
		}},
		VerifregRootKey:  gen.DefaultVerifregRootkeyActor,
		RemainderAccount: gen.DefaultRemainderAccountActor,
	}
}

// What `lotus-miner init` leaves, which itself would fetch the official keys.
func makeMinerRepo(ctx context.Context, folder string, actor address.Address, storage string, sectors int) {
	fresh := must(repo.NewFS(minerRepo(folder)))
	check(fresh.Init(repo.StorageMiner))
	locked := must(fresh.Lock(repo.StorageMiner))
	metadata := must(locked.Datastore(ctx, "/metadata"))
	check(metadata.Put(ctx, datastore.NewKey("miner-address"), actor.Bytes()))
	lastSector := binary.AppendUvarint(nil, uint64(sectors-1))
	check(metadata.Put(ctx, datastore.NewKey(pipeline.StorageCounterDSPrefix), lastSector))
	check(locked.SetStorage(func(paths *storiface.StorageConfig) {
		paths.StoragePaths = []storiface.LocalPath{{Path: storage}}
	}))
	check(locked.Close())
}
