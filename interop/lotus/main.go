// A stand-in for lotus-miner, made of Lotus's own API types and client and of go-jsonrpc's server.
//
// It takes orders on stdin and reports events on stdout, as one JSON object on each line.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-jsonrpc"
	"github.com/filecoin-project/go-jsonrpc/auth"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/api/client"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/google/uuid"
)

type event map[string]any

var output sync.Mutex

func report(name string, fields event) {
	output.Lock()
	defer output.Unlock()
	fields["event"] = name
	if err := json.NewEncoder(os.Stdout).Encode(fields); err != nil {
		log.Fatal(err)
	}
}

var permissions = map[string][]auth.Permission{
	"secret-of-the-worker": api.AllPermissions,
	"secret-of-the-miner":  api.AllPermissions,
	"secret-of-a-reader":   {api.PermRead},
}

func dial(ctx context.Context, url, token string) (api.Worker, jsonrpc.ClientCloser, error) {
	return client.NewWorkerRPCV0(ctx, url, http.Header{"Authorization": {"Bearer " + token}})
}

// Its exported methods are those of api.StorageMiner that a worker calls.
type miner struct {
	session uuid.UUID
	storage *storage
}

func (m *miner) Version(context.Context) (api.APIVersion, error) {
	return api.APIVersion{APIVersion: api.MinerAPIVersion0}, nil
}

func (m *miner) Session(context.Context) (uuid.UUID, error) { return m.session, nil }

func (m *miner) ActorAddress(context.Context) (address.Address, error) {
	return address.NewIDAddress(1000)
}

func (m *miner) ActorSectorSize(context.Context, address.Address) (abi.SectorSize, error) {
	return sealProof.SectorSize()
}

// Its storage has no sector until an order brings one.
func (m *miner) StorageList(context.Context) (map[storiface.ID][]storiface.Decl, error) {
	return map[storiface.ID][]storiface.Decl{"works": nil}, nil
}

// The error quotes the token, which the worker must not pass on.
func (m *miner) AuthVerify(_ context.Context, token string) ([]auth.Permission, error) {
	if granted, known := permissions[token]; known {
		return granted, nil
	}
	return nil, fmt.Errorf("unknown token %s", token)
}

func (m *miner) WorkerConnect(ctx context.Context, url string) error {
	worker, _, err := dial(context.Background(), url, "secret-of-the-miner")
	if err != nil {
		return err
	}
	version, err := worker.Version(ctx)
	if err != nil {
		return err
	}
	if !version.EqMajorMinor(api.WorkerAPIVersion0) {
		return fmt.Errorf("the worker has API %s", version)
	}
	session, err := worker.Session(ctx)
	if err != nil {
		return err
	}
	info, err := worker.Info(ctx)
	if err != nil {
		return err
	}
	tasks, err := worker.TaskTypes(ctx)
	if err != nil {
		return err
	}
	limits := map[string]int{}
	for task := range tasks {
		needs := info.Resources.ResourceSpec(abi.RegisteredSealProof_StackedDrg32GiBV1_1, task)
		limits[task.Short()] = needs.MaxConcurrent
	}
	report("registered", event{
		"url": url, "session": session, "limits": limits, "ignores_resources": info.IgnoreResources,
	})
	go watch(worker, session)
	return nil
}

// The miner's heartbeat, ten times as fast. It forgets a worker that has another session.
func watch(worker api.Worker, session uuid.UUID) {
	for range time.Tick(time.Second) {
		current, err := worker.Session(context.Background())
		if err != nil {
			report("disabled", event{"session": session, "reason": err.Error()})
		} else if current != session {
			return
		}
	}
}

func (m *miner) ReturnSealCommit2(_ context.Context, call storiface.CallID, proof storiface.Proof,
	failure *storiface.CallError) error {
	report("returned", event{"task": "c2", "call": call, "proof": proof, "error": failure})
	return nil
}

func (m *miner) ReturnProveReplicaUpdate2(_ context.Context, call storiface.CallID,
	proof storiface.ReplicaUpdateProof, failure *storiface.CallError) error {
	report("returned", event{"task": "pr2", "call": call, "proof": proof, "error": failure})
	return nil
}

func (m *miner) StorageFindSector(_ context.Context, id abi.SectorID, files storiface.SectorFileType,
	_ abi.SectorSize, _ bool) ([]storiface.SectorStorageInfo, error) {
	return m.storage.find(id, files), nil
}

func adminOnly(next http.Handler) http.Handler {
	return &auth.Handler{
		Verify: new(miner).AuthVerify,
		Next: func(w http.ResponseWriter, r *http.Request) {
			if auth.HasPerm(r.Context(), nil, api.PermAdmin) {
				next.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusUnauthorized)
			}
		},
	}
}

func main() {
	address := flag.String("listen", "127.0.0.1:0", "where the miner's API and storage listen")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	store := &storage{url: "http://" + listener.Addr().String()}
	rpc := jsonrpc.NewServer()
	rpc.Register("Filecoin", &miner{uuid.New(), store})
	routes := http.NewServeMux()
	routes.Handle("POST /rpc/v0", rpc)
	routes.Handle("POST /{behaviour}/vanilla/single", store)
	go func() { log.Fatal(http.Serve(listener, adminOnly(routes))) }()
	report("listening", event{"address": listener.Addr().String()})

	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var next order
		if err := orders.Decode(&next); err != nil {
			log.Fatal(err)
		}
		go func() {
			if result, err := next.carryOut(store); err != nil {
				report("answered", event{"order": next.Number, "error": err.Error()})
			} else {
				report("answered", event{"order": next.Number, "result": result})
			}
		}()
	}
}
