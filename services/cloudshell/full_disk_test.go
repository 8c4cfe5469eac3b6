//go:build linux

package cloudshell_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

const namespaceVariable = "AZSHELTER_TEST_IN_MOUNT_NAMESPACE"

// runWithSmallDisk runs test with a 4 MiB TMPDIR and a private /dev/shm. To
// mount them as any user, it reruns the current test in new namespaces.
func runWithSmallDisk(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	if os.Getenv(namespaceVariable) != "" {
		f := newSerialFixture(t, emulator.Options{}, withOutputLimit(16<<20))
		mountTmpfs(t, f.azure.TempDir(), "size=4m")
		mountTmpfs(t, "/dev/shm", "size=64m")
		test(f)
		return
	}
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), namespaceVariable+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("in a user and mount namespace: %v\n%s", err, output)
	}
}

func mountTmpfs(t *testing.T, directory, options string) {
	t.Helper()
	err := syscall.Mount("tmpfs", directory, "tmpfs", 0, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(directory, syscall.MNT_DETACH) })
}

// fillDisk appends to the file "filler" in directory until no block is free.
func (f *fixture) fillDisk(directory string) {
	f.t.Helper()
	file, err := os.OpenFile(filepath.Join(directory, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		f.t.Fatal(err)
	}
	defer file.Close()
	_, err = file.Write(make([]byte, 65<<20))
	if !errors.Is(err, syscall.ENOSPC) {
		f.t.Fatalf("filling %s: got %v, expected ENOSPC", directory, err)
	}
}

func formatSequence(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

// assertTruncated checks that stdout is the head and tail of expected, with an exact gap and its cause.
func (f *fixture) assertTruncated(result *pb.JobResult, expected string) {
	f.t.Helper()
	gap := result.GetStdoutGap()
	gapEnd := gap.GetOffset() + gap.GetSize()
	if gap.GetSize() == 0 || string(result.GetStdout()) != expected[:gap.GetOffset()]+expected[gapEnd:] {
		f.t.Errorf("got %d of %d bytes with gap %v", len(result.GetStdout()), len(expected), gap)
	}
	f.assertContains(result.GetNotice(), "disk was full")
}

func TestFullDisk_JobFillsItBriefly(t *testing.T) {
	runWithSmallDisk(t, func(f *fixture) {
		result := f.runCommand(`f=$(mktemp); head -c 9M /dev/zero >$f || { echo FAILED >&2; sleep .2; rm $f; }; echo done`)
		f.assertResult(result, jobOutcome{
			Stdout: "done\n",
			Stderr: "head: error writing 'standard output': No space left on device\nFAILED\n",
		})
	})
}

func TestFullDisk_AnotherProcessFillsItBriefly(t *testing.T) {
	runWithSmallDisk(t, func(f *fixture) {
		job := f.startJob(`echo before; ` + formatBarrier("full") + `; seq 100000; ` + formatBarrier("free") + `; echo after`)
		f.waitForBarrier("full")
		f.fillDisk(f.azure.TempDir())
		f.releaseBarrier("full")
		f.waitForBarrier("free")
		f.assertStdout(`rm "$TMPDIR/filler"`, "")
		f.releaseBarrier("free")
		f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: "before\n" + formatSequence(100_000) + "after\n"})
		f.assertStdout(`find /dev/shm -name "`+job+`.std???"`, "")
	})
}

func TestFullDisk_OutputAfterSpaceReturnsIsKept(t *testing.T) {
	runWithSmallDisk(t, func(f *fixture) {
		result := f.runCommand(`cat /dev/zero >$TMPDIR/filler 2>&-; seq 400000; rm $TMPDIR/filler; echo done`)
		f.assertTruncated(result, formatSequence(400_000)+"done\n")
		if !bytes.HasSuffix(result.GetStdout(), []byte("\n400000\ndone\n")) {
			f.t.Error("the output after the gap is missing")
		}
	})
}

func TestFullDisk_StaysFull(t *testing.T) {
	runWithSmallDisk(t, func(f *fixture) {
		job := f.startJob(`echo before; ` + formatBarrier("full") + `; seq 10000; cd /usr; exit 3`)
		f.waitForBarrier("full")
		f.fillDisk(f.azure.TempDir())
		f.releaseBarrier("full")
		expected := jobOutcome{Stdout: "before\n" + formatSequence(10_000), Code: 3}
		f.assertResult(f.requireResult(f.waitForJob(job)), expected)

		// Each step first fills the blocks that the previous one freed.
		f.fillDisk(f.azure.TempDir())
		f.restartService()
		f.assertResult(f.requireResult(f.waitForJob(job)), expected)
		f.assertStdout(`x=1; pwd; ls "$TMPDIR"/filler | wc -l`, "/usr\n1\n")
		f.fillDisk(f.azure.TempDir())
		f.assertTruncated(f.runCommand(`seq 400000`), formatSequence(400_000))
		f.fillDisk(f.azure.TempDir())
		cancelledJob := f.startJob(formatBarrier("never"))
		f.waitForBarrier("never")
		f.assertResult(f.cancelJob(cancelledJob), jobOutcome{Code: 143})
		for _, summary := range f.listJobs() {
			if summary.ExitCode == nil {
				f.t.Errorf("listed without an exit code: %v", summary)
			}
		}
		f.fillDisk(f.azure.TempDir())
		f.assertStdout(`rm "$TMPDIR"/filler; y=2`, "")
		f.assertStdout(`echo $x$y`, "12\n")
	})
}

func TestFullDisk_BeforeFirstConnection(t *testing.T) {
	runWithSmallDisk(t, func(f *fixture) {
		f.fillDisk(f.azure.TempDir())
		f.assertStdout(`echo freeing; rm "$TMPDIR"/filler`, "freeing\n")
	})
}

func TestFullDisk_SharedMemoryIsFullToo(t *testing.T) {
	runWithSmallDisk(t, func(f *fixture) {
		job := f.startJob(formatBarrier("full") + `; seq 10000; exit 3`)
		f.waitForBarrier("full")
		f.fillDisk(f.azure.TempDir())
		f.fillDisk("/dev/shm")
		f.releaseBarrier("full")
		result := f.requireResult(f.waitForJob(job))
		f.assertTruncated(result, formatSequence(10_000))
		if result.GetExitCode() != 3 {
			f.t.Errorf("got %v, expected exit code 3", result)
		}
	})
}
