package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// maxStraggle is how long the other hosts have to answer, once one has been found that takes writes.
const maxStraggle = 2 * time.Second

// position is how far a server's copy of the tables has got. The copy with the later term is ahead, however long the other is.
type position struct{ term, head int64 }

func (p position) before(other position) bool {
	return cmp.Or(cmp.Compare(p.term, other.term), cmp.Compare(p.head, other.head)) < 0
}

// hosts says which of a database's addresses is in use. A primary that comes back after a failover takes writes too, so
// only the tables tell the right one. Apart from address, the fields belong to Acquire, or to the writer of an open store.
type hosts struct {
	// address is where the pool makes all its connections.
	address atomic.Pointer[string]
	// floor is the position at which that host was chosen, or else the first one beyond it that was seen there.
	// Its replicas pass the floor at once, and the primary that it has replaced never does.
	floor           position
	chosen, settled bool
	log             *slog.Logger
}

// note is told of a position of the host in use.
func (h *hosts) note(at position) {
	if !h.settled && h.floor.before(at) {
		h.floor, h.settled = at, true
	}
}

// answer is what a host has said about itself. Its err is nil if the host can be used.
type answer struct {
	address string
	at      position
	err     error
}

// locate points the pool at the first host that takes writes and is behind no other, and reports whether that is a change.
func (d *database) locate(ctx context.Context) (moved bool, _ error) {
	if len(d.connector.database.Addresses) == 1 {
		return false, nil
	}
	best, err := d.choose(ctx, d.survey(ctx))
	if err != nil {
		return false, err
	}
	moved = best.address != *d.address.Load()
	if moved || !d.chosen {
		d.log.Info("using the database", "address", best.address)
		d.address.Store(&best.address)
		d.floor, d.chosen, d.settled = best.at, true, false
		d.forgetIdle()
	}
	return moved, nil
}

// survey asks all hosts at once, so that a silent one holds up no other.
func (d *database) survey(ctx context.Context) []answer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make([]answer, len(d.connector.database.Addresses))
	var asking sync.WaitGroup
	for i, address := range d.connector.database.Addresses {
		asking.Go(func() {
			answers[i] = d.ask(ctx, address)
			if answers[i].err == nil {
				time.AfterFunc(min(maxStraggle, d.connector.idle/4), cancel)
			}
		})
	}
	asking.Wait()
	return answers
}

func (d *database) choose(ctx context.Context, answers []answer) (answer, error) {
	best := -1
	var problems error
	for i, a := range answers {
		problems = errors.Join(problems, a.err)
		if a.err == nil && (best < 0 || answers[best].at.before(a.at)) {
			best = i
		}
	}
	if best < 0 {
		return answer{}, problems
	}
	for _, earlier := range answers[:best] {
		if earlier.err != nil {
			continue
		}
		// In a cluster with several writers, a host may be behind only because it answered first.
		again := d.ask(ctx, earlier.address)
		if again.err == nil && !again.at.before(answers[best].at) {
			return again, nil
		}
	}
	return answers[best], nil
}

func (d *database) ask(ctx context.Context, address string) answer {
	ctx, cancel := context.WithTimeout(ctx, d.connector.timeout())
	defer cancel()
	direct := d.connector
	direct.address = func() string { return address }
	pool := sql.OpenDB(direct)
	a := answer{address: address}
	err := d.one(ctx, pool, "SELECT term, "+last(kindChange)+" FROM {store} WHERE id = 1").Scan(&a.at.term, &a.at.head)
	_ = pool.Close() // It only fails to take leave of a server that has gone.
	switch {
	case err != nil && d.classify(err) != noSuchTable && !errors.Is(err, sql.ErrNoRows):
		a.err = err
	case a.at.before(d.floor) && address != *d.address.Load():
		a.err = fmt.Errorf("%s takes writes, but has missed all that was stored on %s, as a former primary would: "+
			"to go on without those messages, restart the brokers", address, *d.address.Load())
	}
	return a
}
