package main

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-jsonrpc"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/network"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/filecoin-project/go-statestore"
	"github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/api/client"
	"github.com/filecoin-project/lotus/api/v1api"
	mineractor "github.com/filecoin-project/lotus/chain/actors/builtin/miner"
	"github.com/filecoin-project/lotus/chain/gen"
	"github.com/filecoin-project/lotus/chain/stmgr"
	"github.com/filecoin-project/lotus/miner"
	"github.com/filecoin-project/lotus/node"
	"github.com/filecoin-project/lotus/node/impl"
	"github.com/filecoin-project/lotus/node/modules/dtypes"
	"github.com/filecoin-project/lotus/node/repo"
	"github.com/filecoin-project/lotus/storage/pipeline/piece"
	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/ffiwrapper"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/ipfs/go-datastore"
)

func minerRepo(folder string) string { return filepath.Join(folder, "miner") }

// As `lotus-miner run`, with the settings of the repository's config.toml. It mines only when the
// test says so, at /test.
func runMiner(folder string) {
	ctx := context.Background()
	full, _, err := client.NewFullNodeRPCV1(ctx, "ws://"+string(must(os.ReadFile(nodeFile(folder))))+"/rpc/v1", nil)
	check(err)
	repository := must(repo.NewFS(minerRepo(folder)))
	test := &controls{full: full, rounds: make(chan miner.MineReq)}
	must(node.New(ctx,
		node.StorageMiner(&test.miner),
		node.Override(new(dtypes.ShutdownChan), make(chan struct{})),
		node.Base(),
		node.Repo(repository),
		node.Override(new(v1api.RawFullNodeAPI), full),
		node.Override(new(stmgr.UpgradeSchedule), upgrades),
		node.Override(new(*miner.Miner), test.blockProducer),
	))

	rpc := jsonrpc.NewServer()
	rpc.Register("Filecoin", test)
	routes := http.NewServeMux()
	routes.Handle("/test", rpc)
	routes.Handle("/", must(node.MinerHandler(test.miner, true)))
	must(node.ServeRPC(routes, "lotus-miner", must(repository.APIEndpoint())))
	select {}
}

// Its exported methods are the test's.
type controls struct {
	full   v1api.FullNode
	miner  api.StorageMiner
	rounds chan miner.MineReq
	spoils atomic.Bool
}

func (c *controls) blockProducer(full v1api.FullNode, prover gen.WinningPoStProver, actor dtypes.MinerAddress) *miner.Miner {
	return miner.NewTestMiner(c.rounds, address.Address(actor))(full, spoiler{prover, &c.spoils})
}

// Mine plays one round after `nulls` empty ones, and gives the height of the block, or 0 for none.
// With `spoil`, one bit of the block's WinningPoSt is changed.
func (c *controls) Mine(_ context.Context, nulls abi.ChainEpoch, spoil bool) (abi.ChainEpoch, error) {
	c.spoils.Store(spoil)
	var height abi.ChainEpoch
	done := make(chan error, 1)
	c.rounds <- miner.MineReq{InjectNulls: nulls, Done: func(_ bool, mined abi.ChainEpoch, err error) {
		height = mined
		done <- err
	}}
	err := <-done
	return height, err
}

// AddPiece gives the miner a sector's worth of data, and says which sector it chose.
func (c *controls) AddPiece(ctx context.Context) (abi.SectorNumber, error) {
	size := abi.PaddedPieceSize(2048).Unpadded()
	data := bytes.Repeat([]byte("filprove"), int(size)/8)
	info := must(c.miner.ComputeDataCid(ctx, size, bytes.NewReader(data)))
	now := must(c.full.ChainHead(ctx)).Height()
	const day = 2880
	place, err := c.miner.SectorAddPieceToAny(ctx, size, bytes.NewReader(data), piece.PieceDealInfo{
		DealSchedule:            piece.DealSchedule{StartEpoch: now + 3*day, EndEpoch: now + 200*day},
		PieceActivationManifest: &mineractor.PieceActivationManifest{CID: info.PieceCID, Size: info.Size},
	})
	return place.Sector, err
}

// AddTreeBuilder adds a worker that does PC2 by running `command`, through the code that is behind
// `lotus-worker run --external-pc2`. That program itself needs a limit of 100,000 open files.
func (c *controls) AddTreeBuilder(ctx context.Context, command string) error {
	parts := c.miner.(*impl.StorageMinerAPI)
	hook := ffiwrapper.ExternalSealer{PreCommit2: ffiwrapper.MakeExternPrecommit2(command)}
	return parts.StorageMgr.AddWorker(ctx, sealer.NewLocalWorkerWithExecutor(
		sealer.FFIExec(ffiwrapper.WithExternalSealCalls(hook)),
		sealer.WorkerConfig{TaskTypes: []sealtasks.TaskType{sealtasks.TTPreCommit2}, IgnoreResourceFiltering: true},
		os.LookupEnv, parts.RemoteStore, parts.LocalStore, parts.SectorIndex, parts.StorageMgr,
		statestore.New(datastore.NewMapDatastore())))
}

type spoiler struct {
	gen.WinningPoStProver
	spoils *atomic.Bool
}

func (s spoiler) ComputeProof(ctx context.Context, sectors []proof.ExtendedSectorInfo, randomness abi.PoStRandomness,
	epoch abi.ChainEpoch, version network.Version) ([]proof.PoStProof, error) {
	proofs, err := s.WinningPoStProver.ComputeProof(ctx, sectors, randomness, epoch, version)
	if err == nil && s.spoils.Load() {
		// The sign of the point A: it stays on the curve, so only the pairing can tell.
		proofs[0].ProofBytes[0] ^= 0x20
	}
	return proofs, err
}
