package transport

import (
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
)

func TestStopWaitsForAConnectionsWorkButNotForItsFarewell(t *testing.T) {
	listener, err := Listen(Options{Address: "127.0.0.1:0"}, slog.New(slog.DiscardHandler))
	must(t, err)
	accepted, hungUp := make(chan struct{}), make(chan struct{})
	var worked, ended atomic.Bool
	listener.Serve(func(conn *Conn) {
		close(accepted)
		<-conn.Done()
		worked.Store(true)
		conn.BeginFarewell()
		<-hungUp
		ended.Store(true)
	})
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Address().String())
	must(t, err)
	defer func() { must(t, socket.Close()) }()
	<-accepted

	must(t, listener.Stop())
	if !worked.Load() {
		t.Error("Stop returned while the connection was at work")
	}
	close(hungUp)
	listener.Wait()
	if !ended.Load() {
		t.Error("Wait returned during the farewell")
	}
}
