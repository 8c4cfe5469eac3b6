//go:build linux

package procfs

import (
	"math"
	"os"
	"testing"
)

func TestIntField_MatchesOnlyAtStartOfLine(t *testing.T) {
	file := File("\nName:\tx\\nPid: 1\nPPid:\t2\nPid:\t3\nVmRSS:\t  40 kB\n")
	for name, expected := range map[string]int64{"Pid": 3, "PPid": 2, "VmRSS": 40, "Missing": 0} {
		if value := file.IntField(name); value != expected {
			t.Errorf("IntField(%q) = %d, expected %d", name, value, expected)
		}
	}
}

func TestReadFile_ReturnsNoErrorForExitedProcess(t *testing.T) {
	status, err := ReadFile(math.MaxInt32, "status")
	if err != nil || status.Field("State") != "" {
		t.Errorf("got %q, %v, expected no fields and no error", status, err)
	}
}

func TestFindLiveThread_PrefersMainThread(t *testing.T) {
	threadID, status, err := FindLiveThread(os.Getpid())
	if err != nil || threadID != os.Getpid() || status.IntField("VmRSS") == 0 {
		t.Errorf("got thread %d, %v, with status %q", threadID, err, status)
	}
}
