// Command client sends request files to a daemon the way Curio does: over one connection, through
// Prove alone, with Curio's request ids, priorities and limits. It prints a line of JSON per request.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "filprove/interop/client/cuzkv1"
)

const (
	messageLimit = 256 << 20
	proveTimeout = 30 * time.Minute
	retryPause   = 200 * time.Millisecond
)

// Curio's attempts at each kind. Only PoRep's have a pause between them.
var curioAttempts = map[pb.ProofKind]int{
	pb.ProofKind_POREP_SEAL_COMMIT:     10,
	pb.ProofKind_SNAP_DEALS_UPDATE:     3,
	pb.ProofKind_WINDOW_POST_PARTITION: 5,
	pb.ProofKind_WINNING_POST:          1,
}

type outcome struct {
	File      string   `json:"file"`
	RequestID string   `json:"request_id"`
	Proof     []byte   `json:"proof"`
	TotalMs   uint64   `json:"total_ms"`
	Failures  []string `json:"failures"` // one for each failed attempt
}

// attempt fails on a gRPC error, a missing result, or any status but COMPLETED.
func attempt(engine pb.ProvingEngineClient, request *pb.SubmitProofRequest) (*pb.AwaitProofResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), proveTimeout)
	defer cancel()
	response, err := engine.Prove(ctx, &pb.ProveRequest{Submit: request})
	if err != nil {
		return nil, err
	}
	result := response.GetResult()
	if result.GetStatus() != pb.AwaitProofResponse_COMPLETED {
		return nil, fmt.Errorf("%s: %s", result.GetStatus(), result.GetErrorMessage())
	}
	return result, nil
}

func prove(engine pb.ProvingEngineClient, file string, request *pb.SubmitProofRequest, attempts int) outcome {
	out := outcome{File: file, RequestID: request.RequestId, Failures: []string{}}
	pause := retryPause
	if attempts == 0 {
		attempts = curioAttempts[request.ProofKind]
		if request.ProofKind != pb.ProofKind_POREP_SEAL_COMMIT {
			pause = 0
		}
	}
	for len(out.Failures) < attempts {
		time.Sleep(time.Duration(len(out.Failures)) * pause)
		result, err := attempt(engine, request)
		if err == nil {
			out.Proof, out.TotalMs = result.Proof, result.TotalMs
			break
		}
		out.Failures = append(out.Failures, err.Error())
	}
	return out
}

func main() {
	address := flag.String("address", "", "unix:///path or host:port (required)")
	pending := flag.Int("max-pending", 10, "requests in flight")
	attempts := flag.Int("attempts", 1, "tries for each request; 0 for as many as Curio makes")
	share := flag.Bool("proof-share", false, "send PoRep and SnapDeals as the proof share task does")
	repeat := flag.Bool("repeat", false, "send the files again and again, without a pause, until standard input ends")
	follow := flag.Bool("follow", false, "then send each file that a line of standard input names")
	flag.Parse()
	if *address == "" {
		log.Fatal("-address is required")
	}

	connection, err := grpc.NewClient(*address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallSendMsgSize(messageLimit), grpc.MaxCallRecvMsgSize(messageLimit)))
	if err != nil {
		log.Fatal(err)
	}
	engine := pb.NewProvingEngineClient(connection)

	files := flag.Args()
	requests := make([]*pb.SubmitProofRequest, len(files))
	for i, file := range files {
		if requests[i], err = curioRequest(file, *share); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
	var repeating atomic.Bool
	if *repeat && len(files) > 0 {
		repeating.Store(true)
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			repeating.Store(false)
		}()
	}

	slots := make(chan struct{}, *pending)
	lines := log.New(os.Stdout, "", 0)
	var tasks sync.WaitGroup
	send := func(file string, request *pb.SubmitProofRequest) {
		slots <- struct{}{}
		tasks.Go(func() {
			line, err := json.Marshal(prove(engine, file, request, *attempts))
			if err != nil {
				log.Fatal(err)
			}
			lines.Printf("%s", line)
			<-slots
		})
	}
	for sent := 0; sent < len(files) || repeating.Load(); sent++ {
		send(files[sent%len(files)], requests[sent%len(files)])
	}
	for names := bufio.NewScanner(os.Stdin); *follow && names.Scan(); {
		request, err := curioRequest(names.Text(), *share)
		if err != nil {
			log.Fatalf("%s: %v", names.Text(), err)
		}
		send(names.Text(), request)
	}
	tasks.Wait()
}
