package credential

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

var publicCloud, _ = cloud.Lookup("public")

func buildToken(objectID string, ttl time.Duration) string {
	claims := jwt.MapClaims{"aud": publicCloud.ARMEndpoint(), "oid": objectID, "tid": "tenant", "exp": time.Now().Add(ttl).Unix()}
	token, _ := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
	return token
}

// getARMToken returns the Resource Manager token of a call by "user" with the Azure-Token header.
func getARMToken(t *testing.T, header string) (string, error) {
	principal := admission.Principal{Caller: &auth.Caller{AzureUser: "user", Tenant: "tenant"}}
	provider, err := Application{Cloud: publicCloud}.ParseCallerTokens(principal, []string{header}, &OnBehalfOfCache{})
	if err != nil {
		return "", err
	}
	return provider.GetToken(t.Context(), publicCloud.ARMAudience)
}

func TestParseCallerTokens_AcceptsEachHeaderFormat(t *testing.T) {
	expected := buildToken("USER", time.Hour)
	for _, prefix := range []string{"", "Bearer ", publicCloud.ARMAudience + "=", "https://vault.azure.net=" + expected + ", "} {
		actual, err := getARMToken(t, prefix+expected)
		if actual != expected || err != nil {
			t.Errorf("prefix %q: got %q, %v", prefix, actual, err)
		}
	}
}

func TestCallerProvider_RejectsUnusableToken(t *testing.T) {
	for name, test := range map[string]struct {
		header       string
		expectedCode errcode.Code
	}{
		"missing":    {"", errcode.AzureAuthFailed},
		"malformed":  {"text", errcode.AzureAuthFailed},
		"expired":    {buildToken("user", -time.Hour), errcode.AzureAuthFailed},
		"other user": {buildToken("other", time.Hour), errcode.AzureNotAllowed},
		"too many":   {strings.Repeat("a,", maxHeaderTokenCount+1), errcode.InvalidRequest},
	} {
		if _, err := getARMToken(t, test.header); errcode.GetCode(err) != test.expectedCode {
			t.Errorf("%s: got %v, expected %v", name, err, test.expectedCode)
		}
	}
}
