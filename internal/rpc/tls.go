package rpc

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/azshelter/azshelter/internal/loopback"
	"github.com/azshelter/azshelter/internal/pki"
)

// TLSOptions configures a client's transport security. The zero value uses plaintext for a loopback address, and TLS
// with the system's CAs for any other.
type TLSOptions struct {
	// CAFile enables TLS for every address, and trusts only the CAs in this file.
	CAFile string
	// Plaintext disables TLS if CAFile is empty. It is for a network that is encrypted by other means.
	Plaintext bool
}

func (t TLSOptions) loadCredentials(address string) (credentials.TransportCredentials, error) {
	if t.CAFile == "" && (t.Plaintext || loopback.IsHost(address)) {
		return insecure.NewCredentials(), nil
	}
	config, err := pki.LoadClientTLSConfig(t.CAFile)
	if err != nil {
		return nil, err
	}
	return reloadingCredentials{credentials.NewTLS(config), t.CAFile}, nil
}

// reloadingCredentials reads caFile for each connection, so that a CA rotation needs no restart.
type reloadingCredentials struct {
	credentials.TransportCredentials
	caFile string
}

func (c reloadingCredentials) ClientHandshake(
	ctx context.Context, authority string, conn net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	config, err := pki.LoadClientTLSConfig(c.caFile)
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}

func (c reloadingCredentials) Clone() credentials.TransportCredentials { return c }
