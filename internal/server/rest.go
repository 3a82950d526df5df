package server

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/protocol/rest"
)

// openREST returns the handler of /api/message, and what stops it. That is called after its last request has ended,
// and before the broker closes.
func (s *Server) openREST(b *broker.Broker) (handler http.Handler, stop func()) {
	service := rest.New(b)
	return service, service.Close
}
