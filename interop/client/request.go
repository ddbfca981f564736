package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"google.golang.org/protobuf/encoding/protojson"

	pb "filprove/interop/client/cuzkv1"
)

// curioRequest reads a request file and keeps exactly the fields that Curio sets for its kind.
func curioRequest(file string, share bool) (*pb.SubmitProofRequest, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	in := &pb.SubmitProofRequest{}
	if err := protojson.Unmarshal(text, in); err != nil {
		return nil, err
	}
	out := &pb.SubmitProofRequest{
		ProofKind:       in.ProofKind,
		RegisteredProof: in.RegisteredProof,
		MinerId:         in.MinerId,
		SectorSize:      in.SectorSize,
		VanillaProofs:   in.VanillaProofs,
		Priority:        pb.Priority_NORMAL,
	}
	sealingID := func(kind string) string {
		if share {
			return fmt.Sprintf("ps-%s-%d-%d-1", kind, in.MinerId, in.SectorNumber)
		}
		return fmt.Sprintf("%s-%d-%d", kind, in.MinerId, in.SectorNumber)
	}
	var prefix [8]byte
	copy(prefix[:], in.Randomness)

	switch in.ProofKind {
	case pb.ProofKind_POREP_SEAL_COMMIT:
		out.RequestId, out.SectorNumber = sealingID("porep"), in.SectorNumber
		out.VanillaProof = in.VanillaProof
		if share {
			out.VanillaProof, err = reencode(in.VanillaProof)
		}
	case pb.ProofKind_SNAP_DEALS_UPDATE:
		out.RequestId, out.SectorNumber = sealingID("snap"), in.SectorNumber
		out.CommROld, out.CommRNew, out.CommDNew = in.CommROld, in.CommRNew, in.CommDNew
		if share {
			out.SectorSize = 0
		}
	case pb.ProofKind_WINDOW_POST_PARTITION:
		out.RequestId = fmt.Sprintf("wdpost-%d-0-%v", in.MinerId, prefix)
		out.Priority, out.Randomness = pb.Priority_HIGH, in.Randomness
	case pb.ProofKind_WINNING_POST:
		out.RequestId = fmt.Sprintf("winpost-%d-%x", in.MinerId, prefix)
		out.Priority, out.Randomness = pb.Priority_CRITICAL, in.Randomness
	default:
		err = errors.New("unknown proof kind")
	}
	return out, err
}

// reencode passes a C1's inner JSON through Go's encoder, which orders keys unlike Rust's.
func reencode(text []byte) ([]byte, error) {
	var envelope struct {
		SectorNum  uint64
		Phase1Out  []byte
		SectorSize uint64
	}
	if err := json.Unmarshal(text, &envelope); err != nil {
		return nil, err
	}
	var inner map[string]any
	err := json.Unmarshal(envelope.Phase1Out, &inner)
	if err != nil {
		return nil, err
	}
	if envelope.Phase1Out, err = json.Marshal(inner); err != nil {
		return nil, err
	}
	return json.Marshal(envelope)
}
