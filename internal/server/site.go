package server

// HTTP describes the port of the console and the APIs.
type HTTP struct{}

// site is the HTTP port, which is open on a standby too.
type site struct{}

func (s *Server) openSite() error { return nil }

// leave returns when no request uses the broker any more, which has just been taken away.
func (*site) leave() {}

func (*site) close() error { return nil }
