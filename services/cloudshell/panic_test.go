//go:build linux

package cloudshell_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

// panickingCredential panics at its first use.
type panickingCredential struct {
	azcore.TokenCredential
	hasPanicked atomic.Bool
}

func (c *panickingCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if !c.hasPanicked.Swap(true) {
		panic("test")
	}
	return c.TokenCredential.GetToken(ctx, options)
}

func TestRun_PanicWhileConnectingFailsOnlyItsCall(t *testing.T) {
	f := newFixture(t, emulator.Options{}, func(f *fixture) {
		f.config.Credential = &panickingCredential{TokenCredential: f.config.Credential}
	})
	_, err := f.runWithError("echo first")
	f.assertContains(errcode.Message(err), "Internal error")
	f.assertStdout("echo second", "second\n")
}
