package cloudshell

import (
	"errors"

	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// toStatusError converts an [errcode.Error] to a gRPC status with ErrorInfo. It returns any other err unchanged.
func toStatusError(err error) error {
	typed, ok := errors.AsType[*errcode.Error](err)
	if !ok {
		return err
	}
	code := rpcerror.Code{GRPCCode: typed.Code.GRPCCode, Reason: rpcerror.Reason(typed.Code.Reason)}
	return code.Errorf(typed.State, "%s", err)
}
