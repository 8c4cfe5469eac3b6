// Command client shows how a program calls exec directly. Start the service:
//
//	ALLOW_COMMANDS=sort,wc azshelter serve exec
//
// and then:
//
//	go run ./examples/client localhost:50051
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: client ADDRESS")
	}
	if err := runExamples(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func runExamples(address string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	client := execv1.NewExecServiceClient(conn)
	// The deadline kills any command that still runs.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	description, err := client.Describe(ctx, &execv1.DescribeRequest{})
	if err != nil {
		return err
	}
	fmt.Println("allowed:", description.GetCommands())

	// A rejected command is an error. A non-zero exit code is not.
	_, err = client.Run(ctx, &execv1.RunRequest{Command: []string{"rm", "fruit.txt"}})
	fmt.Println("rm:", status.Code(err))

	if err := sortFile(ctx, client); err != nil {
		return err
	}
	return countLines(ctx, client)
}

// sortFile uploads a file to an ephemeral workspace, sorts it there, and downloads the result.
func sortFile(ctx context.Context, client execv1.ExecServiceClient) error {
	response, err := client.Run(ctx, &execv1.RunRequest{
		Command:            []string{"sort", "fruit.txt", ">", "sorted.txt"},
		InputFiles:         []*execv1.File{{Path: "fruit.txt", Content: []byte("pear\napple\n")}},
		OutputFiles:        []string{"sorted.txt"},
		ThrowawayWorkspace: true,
	})
	if err != nil {
		return err
	}
	if err := checkResponse(response); err != nil {
		return fmt.Errorf("sort: %w", err)
	}
	if len(response.GetOutputFiles()) == 0 {
		return fmt.Errorf("sorted.txt was not returned: %q", response.GetNotes())
	}
	file := response.GetOutputFiles()[0]
	fmt.Printf("%s: %q\n", file.GetPath(), file.GetContent())
	return nil
}

// checkResponse returns an error unless the command exited with 0.
func checkResponse(response *execv1.RunResponse) error {
	// After a timeout or a limit there is no exit code, and GetExitCode returns 0.
	if response.ExitCode == nil {
		return fmt.Errorf("killed: %q", response.GetNotes())
	}
	if response.GetExitCode() != 0 {
		return fmt.Errorf("exit code %d: %s", response.GetExitCode(), response.GetStderr())
	}
	return nil
}

// countLines streams input to a command while it reads the output.
func countLines(ctx context.Context, client execv1.ExecServiceClient) error {
	stream, err := client.Stream(ctx)
	if err != nil {
		return err
	}
	go func() {
		// If a Send fails, Recv returns the cause.
		// With DisableOperators, an argument such as ">" is passed to the program unchanged.
		start := &execv1.RunRequest{Command: []string{"wc", "-l"}, DisableOperators: true}
		_ = stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Start{Start: start}})
		for range 1000 {
			_ = stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Stdin{Stdin: []byte("line\n")}})
		}
		_ = stream.CloseSend()
	}()
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		os.Stdout.Write(response.GetStdout())
		os.Stderr.Write(response.GetStderr())
		if result := response.GetEnd(); result != nil {
			if err := checkResponse(result); err != nil {
				return fmt.Errorf("wc: %w", err)
			}
			fmt.Println("exit code:", result.GetExitCode())
			return nil
		}
	}
}
