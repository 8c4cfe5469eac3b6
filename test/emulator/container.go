package emulator

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// container is the machine that runs the user's console. The emulator always has one,
// but it accepts requests only after a client has requested the console.
type container struct {
	azure          *Azure
	isFirst        bool   // it did not replace another container
	path           string // the path of the console's URL
	dir, home, tmp string
	msiAddress     string
	cache          tokenCache
	requestedAt    atomic.Pointer[time.Time]

	ctx    context.Context // cancelled when the container stops
	cancel context.CancelFunc

	mu        sync.Mutex
	terminals []*terminal // includes ended terminals, because their jobs may still be running
}

// ReplaceContainer closes the container's sockets, kills its processes, and discards its
// files and tokens. Its URL stops responding, and the next console request gets a new
// container. It panics if it cannot create the new container's directories or listener.
func (a *Azure) ReplaceContainer() {
	if err := a.replaceContainer(); err != nil {
		panic("emulator: replace container: " + err.Error())
	}
}

func (a *Azure) replaceContainer() error {
	a.containerMu.Lock()
	defer a.containerMu.Unlock()
	return a.replaceLocked(a.container.Load())
}

// replaceIfCurrent replaces c unless it has already been replaced.
func (a *Azure) replaceIfCurrent(c *container) {
	a.containerMu.Lock()
	defer a.containerMu.Unlock()
	if a.container.Load() == c && a.replaceLocked(c) != nil {
		c.stop()
	}
}

func (a *Azure) replaceLocked(old *container) error {
	if a.ctx.Err() != nil {
		return nil
	}
	if old != nil && !a.options.Mounted {
		// As in Azure, the new container's home directory has the same path and is empty.
		if err := os.Rename(old.home, filepath.Join(old.dir, "home")); err != nil {
			return err
		}
	}
	next, err := a.newContainer(old)
	if err != nil {
		return err
	}
	a.container.Store(next)
	if old == nil {
		return nil
	}
	old.stop()
	return removeTree(old.dir)
}

func (a *Azure) newContainer(old *container) (*container, error) {
	id := rand.Text()
	name := "cc-" + id[:4] + "-" + id[4:12]
	c := &container{azure: a, isFirst: old == nil, path: "/" + name, dir: filepath.Join(a.dir, name)}
	c.home = filepath.Join(a.dir, "home")
	c.tmp = filepath.Join(c.dir, "tmp")
	if a.options.Gateway {
		c.path = "/n/" + name + "/" + name
	}
	if a.options.StableAddress && old != nil {
		c.path = old.path
	}
	err := errors.Join(
		os.MkdirAll(c.home, 0o755),
		os.MkdirAll(c.tmp, 0o755),
		a.configureRealAz(c.azConfigDir(), containerHost))
	if err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(a.ctx)
	c.msiAddress, err = a.serveLoopback(c.ctx, c.newMSIHandler())
	if err != nil {
		c.cancel()
		return nil, err
	}
	return c, nil
}

// stop kills the container's processes, and returns once all have exited.
func (c *container) stop() {
	c.cancel()
	c.mu.Lock()
	terminals := slices.Clone(c.terminals)
	c.mu.Unlock()
	for _, t := range terminals {
		t.shell.killAll()
	}
}

func (c *container) listOpenTerminals() []*terminal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listOpenTerminalsLocked()
}

func (c *container) listOpenTerminalsLocked() []*terminal {
	return slices.DeleteFunc(slices.Clone(c.terminals), (*terminal).hasEnded)
}

// findTerminal returns the open terminal with this ID, or nil.
func (c *container) findTerminal(id string) *terminal {
	for _, t := range c.listOpenTerminals() {
		if t.id == id {
			return t
		}
	}
	return nil
}

func (c *container) keepAlive() {
	if c.azure.options.KeepAliveIsActivity {
		for _, t := range c.listOpenTerminals() {
			t.resetIdleTimer()
		}
	}
}

// removeTree is os.RemoveAll that also removes directories that a command made read-only.
func removeTree(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
