// Package admission authenticates each RPC, looks up the caller's profile, applies the caller's rate limits, and
// records the RPC in the audit log and the metrics. It does so in gRPC interceptors, so a new method cannot omit a step.
//
// One [Controller] serves a process:
//
//	controller := admission.New(policySource, isAuthRequired, auditLog, logger)
//	server := grpc.NewServer(
//		grpc.UnaryInterceptor(controller.InterceptUnary),
//		grpc.StreamInterceptor(controller.InterceptStream),
//	)
//
// A handler gets its [Call] from the context, to read the caller's profile and to add fields to the audit record:
//
//	func (s *Service) Run(ctx context.Context, request *RunRequest) (*RunResponse, error) {
//		call := admission.FromContext(ctx)
//		response, err := s.run(ctx, call.Profile, request)
//		call.Record.StdoutBytes = int64(len(response.GetStdout()))
//		return response, err
//	}
//
// A service implements [AuditedService] to describe its requests. Code outside a gRPC server, such as the front's HTTP
// middleware, calls [Controller.Authenticate] and [Controller.StartAudit] directly.
package admission
