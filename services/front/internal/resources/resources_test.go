package resources

import (
	"context"
	"errors"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
)

type fakeBackend struct {
	cloudshellv1.CloudShellServiceClient
	request  *cloudshellv1.ReadResourceRequest
	response *cloudshellv1.ReadResourceResponse
	err      error
}

func (b *fakeBackend) ReadResource(
	_ context.Context, request *cloudshellv1.ReadResourceRequest, _ ...grpc.CallOption,
) (*cloudshellv1.ReadResourceResponse, error) {
	b.request = request
	return b.response, b.err
}

func TestRead_LinksToTheNextPage(t *testing.T) {
	backend := &fakeBackend{response: &cloudshellv1.ReadResourceResponse{Json: []byte(`{"value":[]}`), NextPage: "b/c"}}
	result, err := Read(t.Context(), backend, "azure://subscriptions/s?api-version=1&page=a")
	if err != nil {
		t.Fatal(err)
	}
	request := backend.request
	if request.GetId() != "/subscriptions/s" || request.GetApiVersion() != "1" || request.GetPage() != "a" {
		t.Errorf("the backend received %v", request)
	}
	expected := `{"nextLink":"azure://subscriptions/s?page=b%2Fc","value":[]}`
	if actual := result.Contents[0].Text; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func TestRead_ConvertsBackendErrors(t *testing.T) {
	for grpcCode, expected := range map[codes.Code]int64{
		codes.NotFound:         jsonrpc.CodeInvalidParams,
		codes.PermissionDenied: jsonrpc.CodeInvalidParams,
		codes.Unavailable:      jsonrpc.CodeInternalError,
	} {
		_, err := Read(t.Context(), &fakeBackend{err: status.Error(grpcCode, "failed")}, Root.URI)
		if rpcErr, ok := errors.AsType[*jsonrpc.Error](err); !ok || rpcErr.Code != expected {
			t.Errorf("%s: got %v, expected code %d", grpcCode, err, expected)
		}
	}
}
