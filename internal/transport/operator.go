package transport

import "errors"

var errSuspended = errors.New("an operator has stopped the connector")

// ListenerState is what operators see of a port.
type ListenerState struct {
	// Open counts the connections, also those that have not logged in.
	Open int
	// Refused counts the clients that were turned away at MaxConnections.
	Refused   int64
	Suspended bool
}

// State describes the port.
func (l *Listener) State() ListenerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.state
	state.Open = len(l.open)
	return state
}

// ResetStatistics zeroes ListenerState.Refused.
func (l *Listener) ResetStatistics() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Refused = 0
}

// Suspend ends the port's connections and has new ones closed as they come, or lets clients in again. The port stays
// bound, so that no other process can take it meanwhile.
func (l *Listener) Suspend(suspended bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Suspended = suspended
	if suspended {
		for conn := range l.open {
			conn.Close(errSuspended)
		}
	}
}

// ListenerName returns the Name of the listener that has accepted the connection, or nothing if it was dialled.
func (c *Conn) ListenerName() string {
	if c.listener == nil {
		return ""
	}
	return c.listener.Name
}

// Unwritten counts the items that wait, with all of the batch that is being written, and tells whether that is congestion.
func (o *Outbox[T]) Unwritten() (items int, congested bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return int(o.queued + o.batchItems), o.Congested()
}
