package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
)

// The body of a request for a vanilla proof. Lotus's own type is in a package that needs the Rust
// library.
type query struct {
	Miner     abi.ActorID
	Sector    storiface.PostSectorChallenge
	ProofType abi.RegisteredPoStProof
}

type stored struct {
	expected   query
	vanilla    []byte
	behaviours []string
}

// Gives each sector one base URL for each of its behaviours.
type storage struct {
	url     string
	sectors sync.Map
}

func (s *storage) put(sector stored) {
	s.sectors.Store(abi.SectorID{Miner: sector.expected.Miner, Number: sector.expected.Sector.SectorNumber}, sector)
}

func (s *storage) get(id abi.SectorID) stored {
	found, _ := s.sectors.Load(id)
	sector, _ := found.(stored)
	return sector
}

func (s *storage) find(id abi.SectorID, files storiface.SectorFileType) []storiface.SectorStorageInfo {
	sector := s.get(id)
	kept := storiface.FTSealed | storiface.FTCache
	if sector.expected.Sector.Update {
		kept = storiface.FTUpdate | storiface.FTUpdateCache
	}
	if files != kept {
		return nil
	}
	var paths []storiface.SectorStorageInfo
	for _, behaviour := range sector.behaviours {
		paths = append(paths, storiface.SectorStorageInfo{
			ID: storiface.ID(behaviour), BaseURLs: []string{s.url + "/" + behaviour},
		})
	}
	return paths
}

func (s *storage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked query
	body, _ := io.ReadAll(r.Body)
	err := json.Unmarshal(body, &asked)
	sector := s.get(abi.SectorID{Miner: asked.Miner, Number: asked.Sector.SectorNumber})
	if err != nil || !reflect.DeepEqual(asked, sector.expected) {
		http.Error(w, "not the challenge that the miner sent", http.StatusInternalServerError)
		return
	}
	vanilla := bytes.Clone(sector.vanilla)
	switch r.PathValue("behaviour") {
	case "hangs":
		report("hanging", event{})
		<-r.Context().Done()
		return
	case "dawdles":
		time.Sleep(9 * time.Second)
	case "fails":
		http.Error(w, "cannot read it for "+r.Header.Get("Authorization"), http.StatusInternalServerError)
		return
	case "floods":
		vanilla = append(vanilla, make([]byte, 4<<20)...)
	case "mistakes":
		vanilla[8] ^= 1 // another replica's comm_r
	case "rots":
		vanilla[len(vanilla)-32] ^= 1 // comm_r_last
	}
	_, _ = w.Write(vanilla)
}
