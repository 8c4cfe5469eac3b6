package emulator

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
)

// AddUser adds a user to the tenant, and returns an emulator with that user's identity and Cloud Shell.
// a.Requests also lists the new user's requests, and a.Close closes both emulators.
func (a *Azure) AddUser() (*Azure, error) {
	if a.options.RealAz {
		return nil, errors.New("add user: Options.RealAz supports only one user")
	}
	dir, err := os.MkdirTemp(a.dir, "user-")
	if err != nil {
		return nil, err
	}
	id := make([]byte, 6)
	rand.Read(id)
	user := principal{
		ClientID: azureCLIClientID,
		ObjectID: fmt.Sprintf("%s%x", UserID[:24], id),
		Name:     fmt.Sprintf("%x@example.com", id),
	}
	other := newAzure(a.options, dir, user, a.tokens, a.resources)
	other.roots = a.roots
	other.caFile = a.caFile
	other.clientProxy = a.clientProxy
	other.containerProxy = a.containerProxy
	if err := errors.Join(other.installAz(), other.replaceContainer()); err != nil {
		return nil, errors.Join(err, other.Close())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.others = append(a.others, other)
	return other, nil
}

// User returns the user's object ID.
func (a *Azure) User() string { return a.user.ObjectID }

func (a *Azure) listOtherUsers() []*Azure {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.others)
}

// findUserEmulator returns the emulator of the user that r is for. It selects by path for a
// console request, and by the bearer token's object ID otherwise.
func (a *Azure) findUserEmulator(r *http.Request, bearer token) *Azure {
	isConsoleRequest := parseHostname(r) == a.cloud.consoleHost(a.options)
	for _, other := range a.listOtherUsers() {
		if isConsoleRequest && strings.Contains(r.URL.Path, other.container.Load().path) {
			return other
		}
		if !isConsoleRequest && bearer.ObjectID == other.User() {
			return other
		}
	}
	return a
}
