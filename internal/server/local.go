package server

import (
	"context"
	"sync"

	"github.com/godwit-mq/godwit/internal/core"
)

// Term is the time for which a server is the master.
type Term struct {
	Broker *core.Core
	// Context ends when the connections have to.
	Context context.Context

	end         context.CancelFunc
	connections sync.WaitGroup
}

// Leave is called once for each Join, when the connection is closed. The broker does not stop before.
func (t *Term) Leave() { t.connections.Done() }

// Join admits a connection from within the process, or returns nil if the server is not the master.
func (s *Server) Join() *Term {
	l := &s.locals
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.term != nil {
		l.term.connections.Add(1)
	}
	return l.term
}

// locals is to connections within the process what a listener is to others.
type locals struct {
	mutex sync.Mutex // guards term
	term  *Term
}

func (l *locals) admit(b *core.Core) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.term = &Term{Broker: b}
	l.term.Context, l.term.end = context.WithCancel(context.Background())
}

// dismiss ends the connections and waits for them.
func (l *locals) dismiss() {
	l.mutex.Lock()
	term := l.term
	l.term = nil
	l.mutex.Unlock()
	term.end()
	term.connections.Wait()
}
