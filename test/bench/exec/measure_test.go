//go:build linux

package main

import (
	"context"
	"os"
	"testing"
	"testing/fstest"
)

func TestMeasure_PeerThatCreatesNoFilesFails(t *testing.T) {
	tree := &expectedTree{directory: t.TempDir(), files: buildSourceTree(3)}
	newPeer := func(files fstest.MapFS) variant {
		return variant{isPeer: true, run: func(context.Context, workload) (string, error) {
			return "", os.CopyFS(tree.directory, files)
		}}
	}
	variants := []variant{newPeer(tree.files), newPeer(fstest.MapFS{}), newPeer(buildSourceTree(2))}
	medians, err := measureMedians(t.Context(), workload{roundCount: 1, samplesPerRound: 1, outputTree: tree}, variants)
	if err != nil || medians[0] == 0 || medians[1] != 0 || medians[2] != 0 {
		t.Errorf("expected a time for the first variant only, got %v and %v", medians, err)
	}
}
