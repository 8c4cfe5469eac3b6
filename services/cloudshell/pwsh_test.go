//go:build linux && pwsh

package cloudshell_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

func (f *fixture) runPwsh(command, stdin string) *pb.JobResult {
	f.t.Helper()
	return f.runRequest(&pb.RunRequest{Command: command, Stdin: []byte(stdin), Shell: pb.Shell_SHELL_PWSH})
}

func TestPwsh_ReturnsOutputAndExitCode(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	long := strings.Repeat("x", 200_000)
	for command, expected := range map[string]jobOutcome{
		`'héllo $ "世界"'; [Console]::Error.Write('err'); exit 3`: {Stdout: "héllo $ \"世界\"\n", Stderr: "err", Code: 3},
		`Write-Host plain -ForegroundColor Red # comment`:       {Stdout: "plain\n"},
		`sh -c 'printf out; printf err >&2; exit 7'`:            {Stdout: "out", Stderr: "err", Code: 7},
		`sh -c 'exit 7'; 'continued'`:                           {Stdout: "continued\n"},
		`/usr/bin/printf '\0\377\r'`:                            {Stdout: "\x00\xff\r"},
		`$input | ForEach-Object { "<$_>" }`:                    {Stdout: "<one>\n<two>\n"},
		`[Console]::In.ReadToEnd().Length`:                      {Stdout: "8\n"},
		`cat`:                                                   {Stdout: "one\ntwo\n"},
		"using namespace System.IO\n[Path]::GetFileName('a/b')": {Stdout: "b\n"},
		`param($x = 5) $x; $args.Count`:                         {Stdout: "5\n0\n"},
		`[pscustomobject]@{Name='a'}; sh -c 'exit 2'`:           {Stdout: "\nName\n----\na\n\n", Code: 2},
		`Set-StrictMode -Version 3; 'early'; return; 'late'`:    {Stdout: "early\n"},
		`sh -c 'exit 7'; return`:                                {Code: 7},
		`if (1) { return sh -c 'echo out; exit 7' }; 'late'`:    {Stdout: "out\n", Code: 7},
		`sh -c 'exit 7'; function f { return 1 }; return f`:     {Stdout: "1\n"},
		`'` + long + `'.Length`:                                 {Stdout: "200000\n"},
	} {
		f.assertResult(f.runPwsh(command, "one\ntwo\n"), expected)
	}
}

func TestPwsh_WritesPlainTextErrorsToStderr(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for command, phrase := range map[string]string{
		`throw 'boom'`:      "boom",
		`Write-Error oops`:  "oops",
		`Get-Item /no/such`: "/no/such",
		`No-SuchCommand`:    "No-SuchCommand",
		`"unfinished`:       "terminator",
	} {
		got := newJobOutcome(f.runPwsh(command, ""))
		if got.Code != 1 || got.Stdout != "" || strings.Contains(got.Stderr, "\x1b") || strings.Contains(got.Stderr, "azshelter") {
			t.Errorf("%s returned %+v", command, got)
		}
		f.assertContains(got.Stderr, phrase)
	}
	f.assertContains(string(f.runPwsh(`No-SuchCommand; 'continued'`, "").GetStdout()), "continued")
}

func TestPwsh_SharesDirectoryAndEnvironmentWithBash(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`cd /usr; export FROM_BASH=1 REMOVED=1; path=$PATH`, "")
	f.assertResult(f.runPwsh(`"$PWD $env:FROM_BASH"; cd bin; $env:FROM_PWSH = "a=b`+"`n"+`c"; $env:REMOVED = $null; exit 4`, ""),
		jobOutcome{Stdout: "/usr 1\n", Code: 4})
	f.assertStdout(`echo "$PWD $FROM_PWSH ${REMOVED-gone} ${PSModulePath-clean}"; [[ $PATH == "$path" ]]`,
		"/usr/bin a=b\nc gone clean\n")
}

func TestPwsh_IsFoundWhenNotInSessionPATH(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`PATH=/usr/bin:/bin`, "")
	f.assertResult(f.runPwsh(`'found'`, ""), jobOutcome{Stdout: "found\n"})
}

func TestPwsh_PrintsNothingWhenKilled(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertResult(f.runPwsh(`sh -c "kill -KILL $PID"`, ""), jobOutcome{Code: 137})
}

func TestPwsh_DetachedJobCanBeCancelled(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	job := f.runRequest(&pb.RunRequest{
		Command: `'so far'; $PID > ~/pids; '' > ~/up.reached; Start-Sleep 600`,
		Shell:   pb.Shell_SHELL_PWSH,
		Timeout: durationpb.New(time.Millisecond),
	}).GetJob()
	f.waitForBarrier("up")
	f.azure.DropSockets()
	f.assertResult(f.cancelJob(job), jobOutcome{Stdout: "so far\n", Code: 143})
	f.assertStdout(printLiveProcesses, "")
}
