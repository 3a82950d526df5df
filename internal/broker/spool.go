package broker

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// spool keeps the non-persistent messages that do not fit in memory. Most brokers never need it, so it opens on first use.
type spool struct {
	mu    sync.Mutex // guards the opening
	store atomic.Pointer[store.Store]
	// retryAt is when the spool is tried again after it failed, in milliseconds since 1970.
	retryAt atomic.Int64
	// parked has the messages of parked sends, and is set before store. unparking has their lanes read them one at a time.
	parked    *backlog
	unparking usage.Serial
}

// get returns the store of a spool that is known to be open.
func (s *spool) get() store.Store { return *s.store.Load() }

// openSpool reports whether the spool can take messages.
func (b *Broker) openSpool() bool {
	s := &b.spool
	if b.options.OpenSpool == nil || s.failing() {
		return false
	}
	if s.store.Load() != nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store.Load() == nil {
		opened, err := b.options.OpenSpool()
		if err != nil {
			s.refused(b.log, err)
			return false
		}
		opened.Start(b.completer())
		s.parked = &backlog{broker: b, id: b.nextBacklogID()}
		s.store.Store(&opened)
	}
	return true
}

func (s *spool) failing() bool {
	at := s.retryAt.Load()
	return at != 0 && time.Now().UnixMilli() < at
}

// refused keeps messages in memory for a while, where the memory limit bounds them.
func (s *spool) refused(log *slog.Logger, err error) {
	const pause = 10 * time.Second
	if !s.failing() {
		log.Warn("cannot spool non-persistent messages to disk, so they stay in memory", "error", err)
	}
	s.retryAt.Store(time.Now().Add(pause).UnixMilli())
}

func (s *spool) usage() int64 {
	if s.store.Load() == nil {
		return 0
	}
	return s.get().Usage()
}

func (s *spool) close() error {
	if s.store.Load() == nil {
		return nil
	}
	return s.get().Close()
}
