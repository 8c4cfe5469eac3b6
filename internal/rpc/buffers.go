package rpc

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's default pool has no size between 32 KiB and 1 MiB, so each 64 KiB message of a stream would occupy and
// zero a 1 MiB buffer.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, 68<<10, 256<<10, 1<<20))
}
