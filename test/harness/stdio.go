//go:build linux

package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"sync"
)

// StdioClient is a server process and an MCP client connected to its stdin and stdout.
type StdioClient struct {
	*Process
	*Client
	// Stdin is the server's stdin.
	Stdin io.WriteCloser
	// UnmatchedLines receives the stdout lines that are not responses to Client's requests.
	UnmatchedLines chan []byte
	pending        sync.Map // maps a request ID to the chan []byte that receives its response
}

// Start starts an MCP server on pipes. It does not send the initialize request.
func (c ProcessConfig) Start(args ...string) (*StdioClient, error) {
	command := c.Command(args...)
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Cmd.Wait closes a StdoutPipe when the server exits, which would discard unread lines.
	stdout, stdoutWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdoutWriter.Close()
	command.Stdout = stdoutWriter
	client := &StdioClient{Stdin: stdin, UnmatchedLines: make(chan []byte, 1000)}
	client.Client = &Client{roundTrip: client.roundTrip}
	client.Process, err = startProcess(command)
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	go client.dispatchLines(stdout)
	return client, nil
}

// Initialize performs the handshake of the protocol versions before 2026.
func (client *StdioClient) Initialize(ctx context.Context) error {
	params := Args{
		"protocolVersion": "2025-06-18",
		"capabilities":    Args{},
		"clientInfo":      Args{"name": "harness", "version": "1"},
	}
	if err := client.Request(ctx, "initialize", params, nil); err != nil {
		return err
	}
	_, err := fmt.Fprintln(client.Stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return err
}

func (client *StdioClient) roundTrip(ctx context.Context, id int64, request []byte) ([]byte, error) {
	response := make(chan []byte, 1)
	client.pending.Store(id, response)
	if _, err := client.Stdin.Write(append(request, '\n')); err != nil {
		return nil, err
	}
	select {
	case line := <-response:
		if line == nil {
			return nil, fmt.Errorf("the server exited, after logging:\n%s", client.Log())
		}
		return line, nil
	case <-ctx.Done():
		const notification = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`
		_, err := fmt.Fprintf(client.Stdin, notification+"\n", id)
		return nil, errors.Join(ctx.Err(), err)
	}
}

var responseIDPattern = regexp.MustCompile(`^\{"jsonrpc":"2.0","id":(\d+),`)

// dispatchLines sends each line of stdout to its pending request, or else to UnmatchedLines. At EOF it closes both.
func (client *StdioClient) dispatchLines(stdout io.ReadCloser) {
	defer stdout.Close()
	reader := bufio.NewReaderSize(stdout, 1<<16)
	for {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			break
		}
		destination := client.UnmatchedLines
		if match := responseIDPattern.FindSubmatch(line[:min(len(line), 64)]); match != nil {
			id, _ := strconv.ParseInt(string(match[1]), 10, 64)
			if response, found := client.pending.LoadAndDelete(id); found {
				destination = response.(chan []byte)
			}
		}
		destination <- line
	}
	close(client.UnmatchedLines)
	for _, response := range client.pending.Range {
		close(response.(chan []byte))
	}
}
