//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"
)

const whitelist = "cat,echo,git,grep,head,python3,sort,tar,wc"

type workload struct {
	name          string
	command       []string
	stdin, stdout string
	// In each of roundCount rounds, each variant is measured samplesPerRound times.
	roundCount, samplesPerRound int
	inFlightCount               int
	// outputTree is the files that the command must create, or nil.
	outputTree *expectedTree
}

// checkResult compares stdout with the expected output. It ignores trailing newlines, which some servers strip.
func (w workload) checkResult(stdout string, err error) error {
	if err == nil && strings.TrimRight(stdout, "\n") != strings.TrimRight(w.stdout, "\n") {
		return fmt.Errorf("wrong output: %.100q", stdout)
	}
	return err
}

var echo = workload{name: "echo hi", command: []string{"echo", "hi"}, stdout: "hi", roundCount: 60, samplesPerRound: 20}

// createWorkloads creates the input files in directory, and returns each workload at a typical size and at larger sizes.
func createWorkloads(directory string) ([]workload, error) {
	if err := os.Mkdir(directory, 0o755); err != nil {
		return nil, err
	}
	workloads := []workload{
		echo,
		{
			name: "echo hi, 8 in flight", command: echo.command, stdout: "hi",
			roundCount: 11, samplesPerRound: 1, inFlightCount: 8,
		},
		{
			name: "three-stage pipeline", command: strings.Fields("echo hi | sort | wc -l"), stdout: "1",
			roundCount: 30, samplesPerRound: 10,
		},
		{
			name: "Python start", command: []string{"python3", "-c", "print(6*7)"}, stdout: "42",
			roundCount: 10, samplesPerRound: 3,
		},
	}
	var errs []error
	for _, kibibytes := range []int{100, 1 << 10, 8 << 10} {
		log := generateLog(kibibytes << 10)
		name := fmt.Sprint(kibibytes, ".log")
		errs = append(errs, os.WriteFile(filepath.Join(directory, name), []byte(log), 0o644))
		workloads = append(workloads, workload{
			name:       fmt.Sprintf("%d KiB of output", kibibytes),
			command:    []string{"cat", name},
			stdout:     log,
			roundCount: 7, samplesPerRound: 3,
		}, workload{
			name:       fmt.Sprintf("%d KiB of input", kibibytes),
			command:    []string{"wc", "-c"},
			stdin:      log,
			stdout:     fmt.Sprint(len(log)),
			roundCount: 7, samplesPerRound: 3,
		})
	}
	for _, fileCount := range []int{1000, 10_000} {
		tree := fmt.Sprint("tree", fileCount)
		sources := buildSourceTree(fileCount)
		errs = append(errs, createRepository(filepath.Join(directory, tree), sources))
		outputDirectory := tree + "-unpacked"
		workloads = append(workloads, workload{
			name:       fmt.Sprintf("grep -r in %d files", fileCount),
			command:    []string{"grep", "-rl", "needle", tree + "/src"},
			stdout:     tree + "/src/needle.txt",
			roundCount: 7, samplesPerRound: 3,
		}, workload{
			name:       fmt.Sprintf("git status in %d files", fileCount),
			command:    []string{"git", "-C", tree, "status", "--short"},
			stdout:     "?? src.tar",
			roundCount: 7, samplesPerRound: 3,
		}, workload{
			name: fmt.Sprintf("unpack %d files", fileCount),
			command: []string{
				"tar", "xf", tree + "/src.tar", "-C", outputDirectory, "--no-same-owner", "--no-same-permissions",
			},
			outputTree: &expectedTree{directory: filepath.Join(directory, outputDirectory), files: sources},
			roundCount: 7, samplesPerRound: 1,
		})
	}
	return workloads, errors.Join(errs...)
}

func generateLog(size int) string {
	var text strings.Builder
	for line := 0; text.Len() < size-100; line++ {
		fmt.Fprintf(&text, "%07d GET /items/%d \"ok\" %d ms\n", line, line*7919%100003, line%977)
	}
	return text.String()
}

func buildSourceTree(fileCount int) fstest.MapFS {
	log := generateLog(1 << 20)
	tree := fstest.MapFS{"src/needle.txt": {Data: []byte("needle\n"), Mode: 0o644}}
	for i := range fileCount - 1 {
		tree[fmt.Sprintf("src/%d/%d.txt", i/50, i)] = &fstest.MapFile{Data: []byte(log[i*100:][:2000]), Mode: 0o644}
	}
	return tree
}

// createRepository writes tree to directory, commits it to a new git repository, and archives it as src.tar.
func createRepository(directory string, tree fstest.MapFS) error {
	if err := os.CopyFS(directory, tree); err != nil {
		return err
	}
	// The files are backdated, because git status rereads any file whose mtime is not older than the index.
	script := exec.Command("sh", "-ec", `
		find src -exec touch -t 202001010000 {} +
		tar cf src.tar src
		git init -q
		git add src
		git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm tree`)
	script.Dir = directory
	script.Stderr = os.Stderr
	return script.Run()
}
