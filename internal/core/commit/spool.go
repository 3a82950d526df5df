package commit

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// spool keeps the non-persistent messages that do not fit in memory. Most brokers never need it, so it opens on first use.
type spool struct {
	opening sync.Mutex
	store   atomic.Pointer[store.Store]
	// retryAt is when the spool is tried again after it failed, in milliseconds since 1970.
	retryAt atomic.Int64
}

// get returns the store of a spool that is known to be open.
func (s *spool) get() store.Store { return *s.store.Load() }

func (s *spool) isOpen() bool { return s.store.Load() != nil }

func (s *spool) isFailing() bool {
	at := s.retryAt.Load()
	return at != 0 && time.Now().UnixMilli() < at
}

func (s *spool) close() error {
	if !s.isOpen() {
		return nil
	}
	return s.get().Close()
}

// OpenSpool reports whether the spool can take messages.
func (l *Log) OpenSpool() bool {
	s := &l.spool
	if l.options.OpenSpool == nil || s.isFailing() {
		return false
	}
	if s.isOpen() {
		return true
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	if !s.isOpen() {
		opened, err := l.options.OpenSpool()
		if err != nil {
			l.spoolFailed(err)
			return false
		}
		opened.Start(l.completer())
		s.store.Store(&opened)
	}
	return true
}

// spoolFailed keeps messages in memory for a while, where the memory limit bounds them.
func (l *Log) spoolFailed(err error) {
	const pause = 10 * time.Second
	if !l.spool.isFailing() {
		l.options.Logger.Warn("cannot spool non-persistent messages to disk, so they stay in memory", "error", err)
	}
	l.spool.retryAt.Store(time.Now().Add(pause).UnixMilli())
}

// SpoolUsage returns the bytes that the spool takes.
func (l *Log) SpoolUsage() int64 {
	if !l.spool.isOpen() {
		return 0
	}
	return l.spool.get().Usage()
}
