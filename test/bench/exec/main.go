//go:build linux

// Command exec benchmarks sandboxed commands through each interface against a baseline, which spawns
// the same programs directly. It checks the result of every call that it measures.
//
//	go run ./test/bench/exec [-only REGEX] bin/azshelter ['another MCP server'...]
//
// Each other server (a peer) is given as a command line, which is split at spaces. It starts in the
// workspace, with ALLOW_COMMANDS set.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
)

var rowFilter = flag.String("only", "", "measure only the rows whose names match this regular expression")

func main() {
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: exec [-only REGEX] AZSHELTER [PEER...]")
	}
	if err := runBenchmarks(context.Background(), flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func isRowSelected(row string) bool { return regexp.MustCompile(*rowFilter).MatchString(row) }

func runBenchmarks(ctx context.Context, binary string, peers []string) error {
	// Every variant must resolve python3 to the same executable, and not to a version manager's shim.
	if err := os.Setenv("PATH", "/usr/bin:"+os.Getenv("PATH")); err != nil {
		return err
	}
	directory, err := os.MkdirTemp("", "azshelter-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	binary, err = filepath.Abs(binary)
	if err != nil {
		return err
	}
	servers := &servers{binary: binary, tempDirectory: directory, workspace: filepath.Join(directory, "work")}
	defer servers.stop()
	workloads, err := createWorkloads(servers.workspace)
	if err != nil {
		return err
	}
	peers = slices.DeleteFunc(peers, func(peer string) bool { return peer == "" })
	variants, err := servers.startInterfaceVariants(ctx, peers)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	if err := compareVariants(ctx, table, workloads, variants); err != nil {
		return err
	}
	if err := compareStartup(ctx, table, variants); err != nil {
		return err
	}
	variants, err = servers.startPolicyVariants()
	if err != nil {
		return err
	}
	fmt.Fprint(table, "\n\n")
	if err := compareVariants(ctx, table, policyWorkloads, variants); err != nil {
		return err
	}
	fmt.Fprintln(table)
	if err := table.Flush(); err != nil || !isRowSelected("stream") {
		return err
	}
	return measureStreaming(ctx, servers.newProcessConfig())
}

// compareVariants prints each variant's median time, and its ratio to the first variant's.
func compareVariants(ctx context.Context, table *tabwriter.Writer, workloads []workload, variants []variant) error {
	fmt.Fprint(table, "median ms per call")
	for _, variant := range variants {
		fmt.Fprint(table, "\t", variant.name)
	}
	for _, work := range workloads {
		if !isRowSelected(work.name) {
			continue
		}
		medians, err := measureMedians(ctx, work, variants)
		if err != nil {
			return fmt.Errorf("%s: %w", work.name, err)
		}
		fmt.Fprint(table, "\n", work.name)
		for _, median := range medians {
			if median == 0 {
				fmt.Fprint(table, "\tfails")
			} else {
				fmt.Fprintf(table, "\t%.2f (%.2fx)", median.Seconds()*1000, float64(median)/float64(medians[0]))
			}
		}
	}
	return nil
}
