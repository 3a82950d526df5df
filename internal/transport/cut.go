package transport

// Cut closes the connections without a farewell, and admits no more. It does not block, and Close is still needed.
func (l *Listener) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for conn := range l.open {
		conn.Close(ErrStopping)
	}
}
