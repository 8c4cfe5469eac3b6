//go:build linux

// Command az benchmarks the azure_cli tool over MCP, in Cloud Shell and in the sandbox. It compares az in a new
// process (cold) with az through the fork server (warm). az is real, and Azure is emulated without latency.
// Cold and warm calls alternate, so that machine load affects both equally, and every result is checked.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

const (
	// The first call starts the fork server, and the second determines which modules it preloads.
	warmUpCount = 3
	roundCount  = 11
)

var workloads = []struct{ command, expectedText string }{
	{"az account show", `"tenantId"`},
	{"az group list", `"Microsoft.Resources/resourceGroups"`},
	{"az storage account list", `"Microsoft.Storage/storageAccounts"`},
	{"az group create --help", "Create a new resource group"},
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: az BINARY")
	}
	if err := runBenchmarks(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func runBenchmarks(ctx context.Context, binary string) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	azure, err := emulator.Start(emulator.Options{RealAz: true})
	if err != nil {
		return err
	}
	defer azure.Close()
	directory, err := os.MkdirTemp("", "azshelter-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	workspace := filepath.Join(directory, "workspace")
	if err := os.Mkdir(workspace, 0o700); err != nil {
		return err
	}
	config := harness.ProcessConfig{
		Binary:    binary,
		Directory: workspace,
		Env:       append(azure.Env(), "HOME="+directory, "AZSHELTER_WORKSPACE="+workspace),
	}

	fmt.Printf("azure_cli over MCP stdio, with the real az and Azure emulated; medians of %d\n", roundCount)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\t\tcold\twarm\t\tfork server RSS")
	for _, start := range []backendStarter{startCloudShellBackend, startSandboxBackend} {
		b, err := start(ctx, config)
		if err == nil {
			err = b.writeRows(ctx, table)
		}
		if err := errors.Join(err, b.close()); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return table.Flush()
}

func (b *backend) writeRows(ctx context.Context, table *tabwriter.Writer) error {
	for _, work := range workloads {
		command := work.command
		cold, warm, err := b.measureMedians(ctx, command, work.expectedText)
		if err != nil {
			return fmt.Errorf("%s: %w", command, err)
		}
		kib, err := readForkServerRSS(b.forkServerMarker)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\t%d ms\t%d ms\t%.1fx as fast\t%d MiB\n",
			b.name, command, cold.Milliseconds(), warm.Milliseconds(), float64(cold)/float64(warm), kib>>10)
	}
	return nil
}

func (b *backend) measureMedians(ctx context.Context, command, expectedText string) (cold, warm time.Duration, err error) {
	var times [2][]time.Duration
	for range warmUpCount + roundCount {
		var outputs [2]string
		for i, run := range []runFunc{b.cold, b.warm} {
			startTime := time.Now()
			result, err := run(ctx, command)
			times[i] = append(times[i], time.Since(startTime))
			outputs[i] = result.Stdout
			if err != nil || result.Exit() != 0 {
				return 0, 0, errors.Join(err, errors.New(result.Text()))
			}
		}
		if !strings.Contains(outputs[0], expectedText) {
			return 0, 0, fmt.Errorf("expected %s in the output:\n%s", expectedText, outputs[0])
		}
		if outputs[0] != outputs[1] {
			return 0, 0, fmt.Errorf("the outputs differ; cold:\n%s\nwarm:\n%s", outputs[0], outputs[1])
		}
	}
	computeMedian := func(times []time.Duration) time.Duration {
		return slices.Sorted(slices.Values(times[warmUpCount:]))[roundCount/2]
	}
	return computeMedian(times[0]), computeMedian(times[1]), nil
}
