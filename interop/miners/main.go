// Lotus on a private chain of 2 KiB sectors that verifies every proof.
//
//	lotus_chain node FOLDER SECTORS   a full node, and the repository of its one miner
//	lotus_chain miner FOLDER          that miner
//	lotus_chain lotus-miner ...       Lotus's own command lines
//	lotus_chain lotus-worker ...
//
// Lotus is not patched. The node and the miner are put together from its parts as its own tests do
// it, so that the chain needs no beacon, no peer and no official key, and grows only when told to.
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"strconv"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/big"
	"github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/build"
	"github.com/filecoin-project/lotus/build/buildconstants"
	"github.com/filecoin-project/lotus/chain/actors/policy"
	minercli "github.com/filecoin-project/lotus/cli/miner"
	workercli "github.com/filecoin-project/lotus/cli/worker"
	"github.com/filecoin-project/lotus/lib/lotuslog"
)

const (
	networkName = "testing"
	sealProof   = abi.RegisteredSealProof_StackedDrg2KiBV1_1
)

func check(err error) {
	if err != nil {
		log.Fatalf("%+v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// Nothing here has a use for any host but this one.
func stayOnLoopback() {
	build.DisableBuiltinAssets = true // no bootstrap peers, and no fetching of keys
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the test chain looks up no names")
	}
	check(os.Setenv("LOTUS_DISABLE_F3_SUBSYSTEM", "1"))
}

// Lotus's side of the rules that the actors of its testing network were compiled with.
func useTestingNetwork() {
	check(build.UseNetworkBundle(networkName))
	policy.SetSupportedProofTypes(abi.RegisteredSealProof_StackedDrg2KiBV1)
	policy.SetConsensusMinerMinPower(abi.NewStoragePower(2048))
	policy.SetPreCommitChallengeDelay(10)
	policy.SetProviderCollateralSupplyTarget(big.Zero(), big.NewInt(100))
	buildconstants.EquivocationDelaySecs = 0
	buildconstants.UpgradeAssemblyHeight = -1
}

func main() {
	stayOnLoopback()
	useTestingNetwork()
	lotuslog.SetupLogLevels()
	switch arguments := os.Args[1:]; arguments[0] {
	case "node":
		api.RunningNodeType = api.NodeFull
		runNode(arguments[1], must(strconv.Atoi(arguments[2])))
	case "miner":
		api.RunningNodeType = api.NodeMiner
		runMiner(arguments[1])
	case "lotus-miner":
		check(minercli.App().Run(arguments))
	case "lotus-worker":
		api.RunningNodeType = api.NodeWorker
		check(workercli.App().Run(arguments))
	default:
		log.Fatalf("no such command: %s", arguments[0])
	}
}
