package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
)

// One call to a worker.
type order struct {
	Number  int
	URL     string
	Token   string
	Method  string
	Request request
	// For each vanilla proof of a PoSt, how its URLs behave. See storage.
	Storage [][]string
}

// The fields of a request file.
type request struct {
	Type          int64       `json:"registeredProof,string"`
	Miner         abi.ActorID `json:"minerId,string"`
	Sector        uint64      `json:"sectorNumber,string"`
	Partition     int         `json:"partitionIndex"`
	Randomness    []byte      `json:"randomness"`
	Envelope      []byte      `json:"vanillaProof"`
	VanillaProofs [][]byte    `json:"vanillaProofs"`
	CommROld      []byte      `json:"commROld"`
	CommRNew      []byte      `json:"commRNew"`
	CommDNew      []byte      `json:"commDNew"`
}

const sealProof = abi.RegisteredSealProof_StackedDrg2KiBV1_1

func (o order) carryOut(store *storage) (any, error) {
	ctx := context.Background()
	worker, hangUp, err := dial(ctx, o.URL, o.Token)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	r := o.Request
	sector := storiface.SectorRef{
		ID:        abi.SectorID{Miner: r.Miner, Number: abi.SectorNumber(r.Sector)},
		ProofType: sealProof,
	}
	switch o.Method {
	case "session":
		// The miner's heartbeat has a deadline too.
		limited, release := context.WithTimeout(ctx, 10*time.Second)
		defer release()
		return worker.Session(limited)
	case "tasks":
		return worker.TaskTypes(ctx)
	case "c2":
		var envelope struct{ Phase1Out []byte }
		if err := json.Unmarshal(r.Envelope, &envelope); err != nil {
			return nil, err
		}
		return worker.SealCommit2(ctx, sector, envelope.Phase1Out)
	case "pr2":
		old, oldErr := commcid.ReplicaCommitmentV1ToCID(r.CommROld)
		sealed, sealedErr := commcid.ReplicaCommitmentV1ToCID(r.CommRNew)
		data, dataErr := commcid.DataCommitmentV1ToCID(r.CommDNew)
		if err := errors.Join(oldErr, sealedErr, dataErr); err != nil {
			return nil, err
		}
		return worker.ProveReplicaUpdate2(ctx, sector, old, sealed, data, r.VanillaProofs)
	}

	postType := abi.RegisteredPoStProof(r.Type)
	var challenges []storiface.PostSectorChallenge
	for i, vanilla := range r.VanillaProofs {
		sealed, err := commcid.ReplicaCommitmentV1ToCID(vanilla[8:40])
		if err != nil {
			return nil, err
		}
		// The challenges are made up, since the worker only hands them on to the storage.
		challenge := storiface.PostSectorChallenge{
			SealProof:    sealProof,
			SectorNumber: abi.SectorNumber(binary.LittleEndian.Uint64(vanilla)),
			SealedCID:    sealed,
			Challenge:    []uint64{7, uint64(i), 1 << 60},
			Update:       i%2 == 1,
		}
		challenges = append(challenges, challenge)
		store.put(stored{query{r.Miner, challenge, postType}, vanilla, o.Storage[i]})
	}
	if o.Method == "winning_post" {
		return worker.GenerateWinningPoSt(ctx, postType, r.Miner, challenges, r.Randomness)
	}
	return worker.GenerateWindowPoSt(ctx, postType, r.Miner, challenges, r.Partition, r.Randomness)
}
