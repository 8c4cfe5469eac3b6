//go:build linux

package az

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

func TestValidatePaths_RejectsUnreadableFileArguments(t *testing.T) {
	root := createFiles(t, map[string]string{"work/body.json": "{}", "work/directory/file": "", "outside/file": ""})
	for link, target := range map[string]string{"link": "file", "dangling": "none"} {
		if err := os.Symlink(root+"/outside/"+target, root+"/work/"+link); err != nil {
			t.Fatal(err)
		}
	}
	for _, pipe := range []string{"/work/pipe", "/outside/pipe"} {
		if err := syscall.Mkfifo(root+pipe, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files := workspace.Files{Directory: root + "/work", Readable: paths.Set{root + "/work"}}

	for _, arg := range []string{
		"@body.json", "@pipe", "a=@body.json", "@", "@-", "@.name", "user@/outside", "a=b=@../outside/file",
		"a=@Microsoft.KeyVault(SecretUri=https://v.vault.azure.net/secrets/s)", "@" + strings.Repeat("x", 300),
	} {
		if err := New(Config{}).ValidatePaths([]string{"az", arg}, files); err != nil {
			t.Errorf("%s: %v", arg, err)
		}
	}
	messages := map[string]bool{}
	for _, file := range []string{
		"@" + root + "/outside/file", "@../outside/file", "@../outside/none", "@../outside/pipe",
		"@link", "@dangling", "@directory", "@~/file",
	} {
		for _, arg := range []string{file, "--body=" + file} {
			err := New(Config{}).ValidatePaths([]string{"az", arg}, files)
			if err == nil {
				t.Fatalf("%s is accepted", arg)
			}
			messages[strings.Replace(err.Error(), file, "", 1)] = true
		}
	}
	if len(messages) != 1 {
		t.Errorf("the error messages distinguish the files: %v", messages)
	}
}
