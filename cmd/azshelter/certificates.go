package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/certjob"
)

type certificatesCommand struct {
	CASecretName string `arg:"" name:"authority" help:"The name of the CA's Secret, and of the ConfigMap with its certificate."`
	// Servers maps a Secret's name to a comma-separated list of host names.
	Servers map[string]string `arg:"" name:"secret=hosts" help:"A server's Secret, and its comma-separated host names."`
}

func (c certificatesCommand) Run(ctx context.Context, log *slog.Logger) error {
	client, err := certjob.NewInClusterClient(log)
	if err != nil {
		return err
	}
	spec := certjob.Spec{CASecretName: c.CASecretName, Servers: map[string][]string{}}
	for secretName, hosts := range c.Servers {
		spec.Servers[secretName] = splitList(hosts, ',')
	}
	return spec.Renew(ctx, client, time.Now())
}
