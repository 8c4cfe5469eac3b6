// Package azforkserver avoids the start-up time of az. A short command spends most of its time importing az's Python
// modules, so a fork server imports them once and runs each command in a fork.
//
// fork_server.py is the server, and documents the protocol. The exec service uses it through [Client]. The Cloud Shell
// driver has its own client, az_client.py.
package azforkserver

import _ "embed"

// Source is fork_server.py. Pass it with -c to the Python interpreter in which az is installed.
//
//go:embed fork_server.py
var Source string
