package server

import (
	"context"
	"fmt"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
)

// openLockTable returns nil unless a database has a say in who is the master.
func (l Locker) openLockTable(s *Server) (*sql.LockTable, error) {
	if l.Database == nil || l.Off {
		return nil, nil
	}
	options, err := l.Database.options(s)
	if err != nil {
		return nil, err
	}
	options.Locker.KeepAlive = l.KeepAlive
	return sql.NewLockTable(options), nil
}

// openLeased is openStore for the holder of a lease, whose loss ends an import or a recovery too.
func (l *leadership) openLeased(ctx context.Context) (store.Store, error) {
	held := l.lease.Context()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held, cancel)()
	opened, err := l.openStore(ctx)
	if err != nil && held.Err() != nil {
		return nil, context.Cause(held)
	}
	return opened, err
}

// watchLease has a goroutine of its own, as a check of the folder's lock hangs while the file server is away.
func (l *leadership) watchLease() {
	select {
	case <-l.ended:
	case <-l.lease.Context().Done():
		l.abandon(fmt.Errorf("%w: %w", store.ErrDeposed, context.Cause(l.lease.Context())))
	}
}
